// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "bootstrap/rank_table/rank_table_fault.h"

static __printf(2, 3) struct cc_table_place
	extend(struct cc_table_place place, const char *format, ...)
{
	size_t used = strlen(place.text);
	va_list args;

	va_start(args, format);
	vsnprintf(place.text + used, sizeof(place.text) - used, format, args);
	va_end(args);
	return place;
}

struct cc_table_place cc_table_place_of_key(const struct cc_table_place *object, const char *key)
{
	return extend(*object, "%s%s", object->text[0] ? "." : "", key);
}

struct cc_table_place cc_table_place_of_item(const struct cc_table_place *list, size_t index)
{
	return extend(*list, "[%zu]", index);
}

struct cc_table_excerpt cc_table_excerpt(const char *text)
{
	struct cc_table_excerpt excerpt = {};
	const char *full = excerpt.text + sizeof(excerpt.text) - sizeof("\\xff...");
	char *to = excerpt.text;

	for (; *text && to <= full; text++) {
		unsigned char byte = *text;

		if (byte >= ' ' && byte <= '~')
			*to++ = *text;
		else
			to += sprintf(to, "\\x%02x", byte);
	}
	if (*text)
		strcpy(to, "...");
	return excerpt;
}

void cc_table_explain(const struct cc_table_place *object, const char *key, const char *format, ...)
{
	struct cc_table_place place = key ? cc_table_place_of_key(object, key) : *object;
	char cause[CC_ERROR_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	cc_explain("%s: %s", place.text[0] ? place.text : "top level", cause);
}
