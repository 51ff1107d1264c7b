// SPDX-License-Identifier: MIT
/* Slurm's compressed lists of hosts. */
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "bootstrap/launchers/host_list.h"

#define DIGITS "0123456789"

/* The length of the ranges that @text starts with, as "[10,20-25]"; 0 if there are none. */
static size_t measure_ranges(const char *text)
{
	size_t length;

	if (*text != '[' || !strspn(text + 1, DIGITS))
		return 0;
	length = 1 + strspn(text + 1, DIGITS ",-");
	return text[length] == ']' ? length + 1 : 0;
}

int cc_first_listed_host(const char *list, char *host, size_t size)
{
	const char *next = list ?: "";
	size_t used = 0;

	/* A name may have several ranges, as "rack[1-2]n[01-16]" has. Leading zeros count. */
	do {
		size_t ranges = measure_ranges(next);
		const char *part = ranges ? next + 1 : next;
		size_t length = ranges ? strspn(part, DIGITS) : strcspn(part, "[], ");

		if (!length)
			return cc_error(-EINVAL, "\"%.200s\" is not a list of hosts", list ?: "");
		if (length >= size - used)
			return cc_error(-ENAMETOOLONG,
					"the first host of \"%.200s\" has too long a name", list);
		memcpy(host + used, part, length);
		used += length;
		next += ranges ?: length;
	} while (*next && *next != ',');
	host[used] = '\0';
	return 0;
}
