// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

#define SETTING(id, ...) [CC_SETTING_##id] = { .name = "COLLCOMM_" #id, .purpose = __VA_ARGS__ }

const struct cc_setting_info cc_settings[CC_SETTINGS] = {
	SETTING(RANK, "this process's rank"),
	SETTING(NRANKS, "the number of ranks"),
	SETTING(ROOT, "the rank that the others meet at"),
	SETTING(DETERMINISTIC, "1: the same bits whatever algorithm is forced"),
	SETTING(TIMEOUT_MS, "how long to wait for a peer; -1: no limit"),
	SETTING(DOMAIN, "tells apart communicators that start together"),
	SETTING(TRANSPORTS, "the transports allowed"),
	SETTING(SECRET, "tells this job from others", .secret = true),
	SETTING(ID, "the id to meet by", .secret = true),
	SETTING(ADDRESS, "the root's host:port"),
	SETTING(RANK_TABLE, "the path of an HCCL rank table"),
	SETTING(ALGORITHM, "forces an algorithm"),
	SETTING(TUNING, "a file from collcomm perf --tune"),
	SETTING(ISA, "forces an instruction set"),
	SETTING(PIN_CACHE_MB, "the most that reused buffers may keep pinned"),
	SETTING(THREAD_CPUS, "the CPUs of the library's threads"),
	SETTING(CROSS_MEMORY, "0: puts never call process_vm_writev()"),
	SETTING(SOCKET_DIR, "a directory to meet in, across network namespaces"),
	SETTING(HOST_ID, "ranks that differ in it count as on different hosts"),
	SETTING(INTERFACES, "the network interfaces to use, or with ^ to avoid"),
	SETTING(RDMA_DEVICES, "the RDMA devices and ports to use, or with ^ to avoid"),
	SETTING(GID_INDEX, "forces an entry of the ports' GID tables"),
	SETTING(TRACE, "a directory to record a trace in"),
	SETTING(TRACE_LEVEL, "0: operations; 1: their tasks too"),
	SETTING(TRACE_MB, "the size at which a trace file drops its oldest events"),
	SETTING(DEBUG, "1: report choices and failures on stderr"),
	SETTING(WRAP_AFTER, "for tests: counters wrap after this many steps"),
};

static size_t trim_spaces(const char **text, size_t length)
{
	for (; length && strchr(SPACES, **text); length--)
		++*text;
	while (length && strchr(SPACES, (*text)[length - 1]))
		length--;
	return length;
}

size_t cc_trim(const char **text)
{
	size_t length;

	if (!strncmp(*text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		*text += strlen(BYTE_ORDER_MARK);
	length = trim_spaces(text, strlen(*text));
	if (length < 2 || !strchr("\"'", **text) || (*text)[length - 1] != **text)
		return length;
	++*text;
	return trim_spaces(text, length - 2);
}

const char *cc_getenv(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

const char *cc_setting(enum cc_setting setting)
{
	return cc_getenv(cc_settings[setting].name);
}

int cc_getenv_int(const char *name, int *value)
{
	const char *text = cc_getenv(name);
	long parsed;
	char *end;

	if (!text)
		return 0;
	parsed = strtol(text, &end, 10);
	if (end == text || end[strspn(end, " \t\r\n")] || parsed <= INT_MIN || parsed > INT_MAX)
		return cc_error(-EINVAL, "%s is \"%.64s\"; it must be a whole number below 2^31",
				name, text);
	*value = parsed;
	return 0;
}

bool cc_same_name(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "-_");
		b += strspn(b, "-_");
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return false;
		if (!*a)
			return true;
	}
}
