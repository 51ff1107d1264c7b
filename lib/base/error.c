// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"

static __thread char last_error[CC_ERROR_MAX];

struct cc_saved_error cc_save_error(void)
{
	struct cc_saved_error saved;

	memcpy(saved.text, cc_error_text(), sizeof(saved.text));
	return saved;
}

const char *cc_error_text(void)
{
	return last_error;
}

void cc_explain(const char *format, ...)
{
	char text[CC_ERROR_MAX] = "";
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(last_error, text, sizeof(text));
}

static const char *advice_for(int code)
{
	switch (code) {
	case EMFILE:
	case ETOOMANYREFS:
		return "; raise the limit on open files (ulimit -n)";
	case EFBIG:
		return "; raise the limit on file size (ulimit -f)";
	case ENOMEM:
		return "; free some memory or raise its limit";
	default:
		return "";
	}
}

int cc_explain_errno(const char *format, ...)
{
	int code = errno ? errno : EIO;
	char action[CC_ERROR_MAX], reason[128];
	va_list args;

	va_start(args, format);
	vsnprintf(action, sizeof(action), format, args);
	va_end(args);
	cc_explain("cannot %s: %s%s", action, strerror_r(code, reason, sizeof(reason)),
		   advice_for(code));
	return -code;
}

int cc_list_ranks(char text[CC_RANK_LIST_MAX], const bool *chosen, int nranks)
{
	/* The longest entry, and the ending that may have to follow it. */
	const int reserve = sizeof(", 9999-9999 and 9999 more");
	int total = 0, listed = 0, used;

	for (int rank = 0; rank < nranks; rank++)
		total += chosen[rank];
	used = sprintf(text, total == 1 ? "rank" : "ranks");
	for (int first = 0; first < nranks && used < CC_RANK_LIST_MAX - reserve; first++) {
		int last = first;

		if (!chosen[first])
			continue;
		while (last + 1 < nranks && chosen[last + 1])
			last++;
		used += sprintf(text + used, listed ? ", %d" : " %d", first);
		if (last > first)
			used += sprintf(text + used, last == first + 1 ? ", %d" : "-%d", last);
		listed += last - first + 1;
		first = last;
	}
	if (listed < total)
		sprintf(text + used, " and %d more", total - listed);
	return total;
}

bool cc_wants_debug(void)
{
	static const char *const refusals[] = { "0", "false", "no", "off" };
	const char *wanted = cc_setting(CC_SETTING_DEBUG);

	for (size_t i = 0; wanted && i < ARRAY_SIZE(refusals); i++)
		if (!strcasecmp(wanted, refusals[i]))
			return false;
	return wanted;
}

void cc_debug(const char *format, ...)
{
	char text[CC_ERROR_MAX];
	va_list args;

	if (!cc_wants_debug())
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "collcomm: %s\n", text);
}
