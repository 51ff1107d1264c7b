// SPDX-License-Identifier: MIT
#include "bootstrap/rank_table/rank_table_json.h"

#ifdef CC_HAVE_JANSSON
#include <dlfcn.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libjansson.so.4"
#define SPACES " \t\r\n"
/* A double keeps this many decimal digits. */
#define EXACT_BELOW 1e15

static struct {
	typeof(json_loadb) *json_loadb;
	typeof(json_delete) *json_delete;
	typeof(json_object_get) *json_object_get;
	typeof(json_array_size) *json_array_size;
	typeof(json_array_get) *json_array_get;
	typeof(json_string_value) *json_string_value;
	typeof(json_number_value) *json_number_value;
	char failure[192];
} jansson;

#define FIND(library, name) (jansson.name = (typeof(jansson.name))dlsym(library, #name))

static void load_jansson(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

	if (library && FIND(library, json_loadb) && FIND(library, json_delete) &&
	    FIND(library, json_object_get) && FIND(library, json_array_size) &&
	    FIND(library, json_array_get) && FIND(library, json_string_value) &&
	    FIND(library, json_number_value))
		return;
	snprintf(jansson.failure, sizeof(jansson.failure), "%s", dlerror() ?: LIBRARY);
}

static const char *kind_of(const json_t *value)
{
	static const char *const kinds[] = {
		[JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
		[JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
		[JSON_FALSE] = "false",	     [JSON_NULL] = "null",
	};

	return kinds[json_typeof(value)];
}

/* Jansson says what it expected; this adds the slips of hand editing. @end follows the token. */
static const char *advice_for(const struct cc_table_text *text, size_t end)
{
	char last;

	if (!end || end > text->length)
		return "";
	last = text->bytes[--end];
	if (last == '/' || last == '#')
		return "; JSON has no comments";
	if (last != ']' && last != '}')
		return "";
	while (end && strchr(SPACES, text->bytes[end - 1]))
		end--;
	return end && text->bytes[end - 1] == ',' ? "; remove the comma before it" : "";
}

int cc_json_parse(struct cc_json *top, const struct cc_table_text *text)
{
	/* As reals, huge integers under unknown keys do no harm. */
	const size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	json_error_t error;

	pthread_once(&once, load_jansson);
	if (jansson.failure[0])
		return cc_error(-EOPNOTSUPP,
				"reading it needs Jansson; install libjansson4 or jansson (%s)",
				jansson.failure);
	*top = (struct cc_json){ .value = jansson.json_loadb(text->bytes, text->length, flags,
							     &error) };
	/* Jansson explains everything but a failed allocation. */
	if (!top->value && !error.text[0])
		return cc_error(-ENOMEM, "there is no memory to parse it");
	if (!top->value)
		return cc_error(-EINVAL, "line %d, column %d: not valid JSON: %s%s", error.line,
				error.column, cc_table_excerpt(error.text).text,
				json_error_code(&error) == json_error_invalid_utf8 ?
					"; save it as UTF-8" :
					advice_for(text, error.position));
	if (json_is_object(top->value))
		return 0;
	cc_json_free(top);
	return cc_table_fault(&top->place, NULL, "it is a list; it must be an object");
}

void cc_json_free(struct cc_json *top)
{
	/* Ours is the only reference, and the inline json_decref() would need linking. */
	jansson.json_delete(top->value);
}

static const char *trim(const json_t *string, size_t *length)
{
	const char *text = jansson.json_string_value(string);

	text += strspn(text, SPACES);
	*length = strlen(text);
	while (*length && strchr(SPACES, text[*length - 1]))
		--*length;
	return text;
}

bool cc_json_has(const struct cc_json *object, const char *key)
{
	const json_t *value = jansson.json_object_get(object->value, key);
	size_t length;

	if (json_is_string(value))
		return *trim(value, &length);
	return value && !json_is_null(value);
}

static int find(const struct cc_json *object, const char *key, json_t **value)
{
	*value = jansson.json_object_get(object->value, key);
	if (!*value)
		return cc_table_fault(&object->place, key, "it is missing");
	if (!cc_json_has(object, key))
		return cc_table_fault(&object->place, key, "it is empty");
	return 0;
}

/* C1 controls too, which UTF-8 writes as 0xc2 and the code. */
static bool has_controls(const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
			return true;
	return false;
}

static int text_of_number(const struct cc_json *object, const char *key, double number,
			  char text[CC_TABLE_NAME_MAX])
{
	char *comma;

	if (number <= -EXACT_BELOW || number >= EXACT_BELOW)
		return cc_table_fault(&object->place, key, "the number has more than 15 digits");
	snprintf(text, CC_TABLE_NAME_MAX, "%.15g", number);
	/* The caller's locale may have a decimal comma. */
	comma = strchr(text, ',');
	if (comma)
		*comma = '.';
	return 0;
}

int cc_json_text(const struct cc_json *object, const char *key, char text[CC_TABLE_NAME_MAX])
{
	const char *string;
	size_t length;
	json_t *value;
	int err = find(object, key, &value);

	if (err)
		return err;
	if (json_is_number(value))
		return text_of_number(object, key, jansson.json_number_value(value), text);
	if (!json_is_string(value))
		return cc_table_fault(&object->place, key,
				      "it is %s; it must be a string or a number", kind_of(value));
	string = trim(value, &length);
	if (length >= CC_TABLE_NAME_MAX)
		return cc_table_fault(&object->place, key, "it has %zu bytes; the limit is %d",
				      length, CC_TABLE_NAME_MAX - 1);
	memcpy(text, string, length);
	text[length] = '\0';
	if (has_controls(text))
		return cc_table_fault(&object->place, key, "\"%s\" has a control character",
				      cc_table_excerpt(text).text);
	return 0;
}

int cc_json_number(const struct cc_json *object, const char *key, int least, int most, int *number)
{
	char text[CC_TABLE_NAME_MAX], *end;
	int err = cc_json_text(object, key, text);
	long long value;

	if (err)
		return err;
	value = strtoll(text, &end, 10);
	if (end > text && *end == '.')
		end += 1 + strspn(end + 1, "0");
	if (*end || value < least || value > most)
		return cc_table_fault(&object->place, key,
				      "it is \"%s\"; it must be a whole number from %d to %d",
				      cc_table_excerpt(text).text, least, most);
	*number = value;
	return 0;
}

int cc_json_list(const struct cc_json *object, const char *key, struct cc_json *list)
{
	int err = find(object, key, &list->value);
	size_t length;

	if (err)
		return err;
	list->place = cc_table_place_of_key(&object->place, key);
	if (!json_is_array(list->value))
		return cc_table_fault(&list->place, NULL, "it is %s; it must be a list",
				      kind_of(list->value));
	length = jansson.json_array_size(list->value);
	if (!length)
		return cc_table_fault(&list->place, NULL, "it is empty");
	if (length > CC_TABLE_MAX_RANKS)
		return cc_table_fault(&list->place, NULL, "it has %zu entries; the limit is %d",
				      length, CC_TABLE_MAX_RANKS);
	return length;
}

int cc_json_item(const struct cc_json *list, int index, struct cc_json *item)
{
	item->value = jansson.json_array_get(list->value, index);
	item->place = cc_table_place_of_item(&list->place, index);
	if (json_typeof(item->value) != JSON_OBJECT)
		return cc_table_fault(&item->place, NULL, "it is %s; it must be an object",
				      kind_of(item->value));
	return 0;
}
#endif
