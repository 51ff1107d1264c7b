// SPDX-License-Identifier: MIT
/* Users choose the names of domains, hosts and files. Whatever is in them stays text. */
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "text.h"

/* The length of the UTF-8 character at @text, or 0 if there is none. */
static unsigned int decode(const unsigned char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	unsigned int length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;

	*code = *text;
	if (*text < 0x80)
		return 1;
	if (*text < 0xc0 || *text >= 0xf8)
		return 0;
	*code &= 0x7f >> length;
	for (unsigned int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* Those that break lines or reverse the text around them count too. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

void trace_put_text(FILE *to, enum trace_medium medium, const char *text)
{
	const unsigned char *at = (const unsigned char *)text;

	while (*at) {
		uint32_t code;
		unsigned int length = decode(at, &code);

		if (medium == TRACE_JSON && (!length || is_control(code) || strchr("\"\\", *at)))
			fprintf(to, "\\u%04x", length ? code : 0xfffd);
		else if (!length || is_control(code))
			fprintf(to, length > 1 ? "\\u%04x" : "\\x%02x", length ? code : *at);
		else if (medium == TRACE_HTML && strchr("<>&\"'", *at))
			fprintf(to, "&#%u;", code);
		else
			fwrite(at, 1, length, to);
		at += length ?: 1;
	}
}

void trace_complain(const char *path, const char *text)
{
	/* The end of a path names the file, and the fault must fit on the line after it. */
	size_t excess = strlen(path) - min_size(strlen(path), 180);
	char shown[4 * 180 + 1] = "";
	FILE *to = fmemopen(shown, sizeof(shown), "w");

	if (to) {
		trace_put_text(to, TRACE_TERMINAL, path + excess);
		fclose(to);
	}
	complain("%s%s: %s", excess ? "..." : "", shown, text);
}
