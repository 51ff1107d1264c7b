// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/settings_check.h"

#define PREFIX "COLLCOMM_"
#define MAX_NAME 64
/* A name with a slip in the prefix itself counts if it is this near to a real one. */
#define NEAR 2

int cc_getenv_int(const char *name, int *value)
{
	const char *text = cc_getenv(name);
	long parsed;
	char *end;

	if (!text)
		return 0;
	parsed = strtol(text, &end, 10);
	if (end == text || *end || parsed <= INT_MIN || parsed > INT_MAX)
		return cc_error(-EINVAL, "%s is \"%.64s\"; it must be a whole number below 2^31",
				name, text);
	*value = parsed;
	return 0;
}

/* Counts the letters to add, drop, change or swap with a neighbour. */
static size_t distance(const char *a, const char *b)
{
	size_t rows = strlen(a), columns = strlen(b);
	uint8_t edits[MAX_NAME + 1][MAX_NAME + 1];

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			size_t least = i + j;

			if (i && j)
				least = min_size(edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]),
						 min_size(edits[i - 1][j], edits[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = min_size(least, edits[i - 2][j - 2] + 1);
			edits[i][j] = least;
		}
	}
	return edits[rows][columns];
}

/* Whether one name is the other with more words, as COLLCOMM_TRACE_DIR is. */
static bool differ_by_words(const char *a, const char *b)
{
	size_t shorter = min_size(strlen(a), strlen(b));

	return !strncmp(a, b, shorter) && (a[shorter] == '_' || b[shorter] == '_');
}

/* Returns NULL if @name is nobody's misspelling. */
static const char *find_nearest(const char *name)
{
	size_t best = SIZE_MAX, best_edits = SIZE_MAX;
	const char *nearest = NULL;
	char upper[MAX_NAME + 1] = "";

	for (size_t i = 0; name[i]; i++)
		upper[i] = toupper((unsigned char)name[i]);
	for (int i = 0; i < CC_SETTINGS; i++) {
		const char *real = cc_settings[i].name;
		size_t edits = distance(upper, real);
		size_t score = differ_by_words(upper, real) ? min_size(edits, NEAR) : edits;

		if (!strcmp(name, real))
			return NULL;
		if (score < best || (score == best && edits < best_edits)) {
			best = score;
			best_edits = edits;
			nearest = real;
		}
	}
	return best_edits <= NEAR || !strncmp(upper, PREFIX, strlen(PREFIX)) ? nearest : NULL;
}

void cc_find_misspelt(void (*report)(const char *format, ...))
{
	for (char **entry = environ; entry && *entry; entry++) {
		const char *nearest;
		char name[MAX_NAME + 1];

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(*entry, "="), *entry);
		for (char *next = name; *next; next++)
			if (*next < ' ' || *next > '~')
				*next = '?';
		nearest = toupper((unsigned char)*name) == *PREFIX ? find_nearest(name) : NULL;
		if (nearest)
			report("%s is not a setting, and has no effect; the nearest is %s", name,
			       nearest);
	}
}
