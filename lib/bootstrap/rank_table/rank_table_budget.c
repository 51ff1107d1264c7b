// SPDX-License-Identifier: MIT
/*
 * Jansson's allocator can be replaced only for the whole process, so its use is reckoned from the
 * text. That need not be valid: Jansson stops at a fault, and until then reads it as is done here.
 */
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "bootstrap/rank_table/rank_table_budget.h"

#define BYTES_PER_BYTE 17
/* With this much more, the most ranks fit even when they are written as briefly as can be. */
#define ALLOWANCE (4 * CC_MIB)

/* What Jansson 2.14 takes from a 64-bit glibc. */
#define MAX_DEPTH 2048
#define OBJECT_BYTES 224
#define LIST_BYTES 128
#define SCALAR_BYTES 32
#define PAIR_BYTES 56
/* Containers start with room for this many. Then they double, and hold both sizes for a moment. */
#define FIRST_ROOM 8
#define ITEM_BYTES 24
#define BUCKET_BYTES 48

#define SPACES " \t\r\n"

struct token {
	char *start;
	size_t length;
};

/* Returns its first character, or 0 at the end. A number or a word is one token. */
static char next_token(const struct cc_table_text *text, struct token *token)
{
	char *at = token->start + token->length, *end = text->bytes + text->length;

	while (at < end && strchr(SPACES, *at))
		at++;
	*token = (struct token){ at, 0 };
	if (at == end)
		return 0;
	if (*at == '"') {
		for (at++; at < end && *at != '"'; at++)
			at += *at == '\\' && at + 1 < end;
		at += at < end;
	} else if (!strchr("{}[],:", *at++)) {
		while (at < end && !strchr("{}[],:\"" SPACES, *at))
			at++;
	}
	token->length = at - token->start;
	return *token->start;
}

static size_t allocation(size_t bytes)
{
	return max_size(align_up(bytes + sizeof(size_t), 16), 32);
}

static size_t reckon(const struct cc_table_text *text)
{
	struct {
		bool is_object;
		uint8_t commas;
	} open[MAX_DEPTH + 1] = {};
	struct token token = { text->bytes, 0 };
	size_t bytes = 0, longest = 0, depth = 0;
	char kind, last = 0;

	for (; (kind = next_token(text, &token)); last = kind) {
		bool is_key = open[depth].is_object && last != ':';

		longest = max_size(longest, token.length);
		if (kind == '{' || kind == '[') {
			if (depth++ == MAX_DEPTH)
				break;
			open[depth].is_object = kind == '{';
			open[depth].commas = 0;
			bytes += kind == '{' ? OBJECT_BYTES : LIST_BYTES;
		} else if (kind == '}' || kind == ']') {
			depth -= depth > 0;
		} else if (kind == ',') {
			size_t each = open[depth].is_object ? BUCKET_BYTES : ITEM_BYTES;

			if (open[depth].commas >= FIRST_ROOM)
				bytes += each;
			else if (++open[depth].commas == FIRST_ROOM)
				bytes += FIRST_ROOM * each;
		} else if (kind == '"') {
			bytes += is_key ? allocation(PAIR_BYTES + token.length - 1) :
					  SCALAR_BYTES + allocation(token.length + 1);
		} else if (kind != ':') {
			bytes += SCALAR_BYTES;
		}
	}
	/* A token is gathered in a buffer that doubles too. */
	return bytes + 3 * longest;
}

static bool is_needed(const struct token *key, const char *const *needed)
{
	/* An escape may spell any key. */
	if (key->length < 2 || memchr(key->start, '\\', key->length))
		return true;
	for (; *needed; needed++)
		if (strlen(*needed) == key->length - 2 &&
		    !memcmp(*needed, key->start + 1, key->length - 2))
			return true;
	return false;
}

/* Moves @token from an opening bracket to its partner. Line ends stay, for Jansson's messages. */
static void empty_container(const struct cc_table_text *text, struct token *token)
{
	char *at = token->start + 1, kind;

	for (size_t depth = 1; depth && (kind = next_token(text, token));)
		depth += (kind == '{' || kind == '[') - (kind == '}' || kind == ']');
	for (; at < token->start; at++)
		if (*at != '\n')
			*at = ' ';
}

static void empty_unneeded(const struct cc_table_text *text, const char *const *needed)
{
	struct token token = { text->bytes, 0 }, key = token;
	char kind, last = 0;

	for (; (kind = next_token(text, &token)); last = kind) {
		if (kind == '"')
			key = token;
		else if ((kind == '{' || kind == '[') && last == ':' && !is_needed(&key, needed))
			empty_container(text, &token);
	}
}

int cc_table_fit_budget(struct cc_table_text *text, const char *const *needed)
{
	size_t budget = BYTES_PER_BYTE * text->file_bytes + ALLOWANCE;

	if (reckon(text) <= budget)
		return 0;
	empty_unneeded(text, needed);
	if (reckon(text) <= budget)
		return 0;
	return cc_error(-EINVAL,
			"it has far more values than a table of its size; parsing them would pass the limit of %zu MiB",
			div_round_up(budget, CC_MIB));
}
