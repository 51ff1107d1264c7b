// SPDX-License-Identifier: MIT
/*
 * A name that does not resolve is tried again until the timeout, since it may appear late. So text
 * that can never be a name is refused here.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/settings_check.h"
#include "bootstrap/endpoint.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"
#define SCHEME "tcp://"
#define MAX_TEXT (CC_HOST_NAME_MAX + sizeof(SCHEME "[]:65535/"))

static bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static bool is_address(int family, const char *text)
{
	struct in6_addr address;

	return inet_pton(family, text, &address) == 1;
}

/* Returns the port's text, or NULL if there is none. An IPv6 address keeps its last group. */
static char *cut_port(char **host)
{
	char *colon = strrchr(*host, ':'), *bracket = strchr(*host, ']');

	if (**host == '[' && bracket && (!bracket[1] || bracket + 1 == colon)) {
		++*host;
		*bracket = '\0';
		return bracket[1] ? colon + 1 : NULL;
	}
	if (!colon || is_address(AF_INET6, *host))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

/* These two return what is wrong with the text, or NULL. */
static const char *check_host(const char *host)
{
	if (is_address(AF_INET, host) || is_address(AF_INET6, host))
		return NULL;
	if (strpbrk(host, " \t\r\n,;"))
		return "it must name one host, with no spaces or commas";
	if (strchr(host, '%'))
		return "an address with a zone cannot be used";
	/* The resolver would read 010 as octal, and fill in the parts that are missing. */
	if (consists_of(host, DIGITS "."))
		return "an IPv4 address is four numbers up to 255, with no leading zeros";
	if (!consists_of(host, NAME_CHARACTERS) || *host == '.' || *host == '-' ||
	    strstr(host, ".."))
		return "it has no host name or IP address";
	return strlen(host) < CC_HOST_NAME_MAX ? NULL : "a host's name has at most 255 bytes";
}

static const char *parse(const char *text, char host[CC_HOST_NAME_MAX], uint16_t *port)
{
	size_t length = cc_trim(&text);
	char copy[MAX_TEXT], *name = copy;
	const char *digits, *fault;
	unsigned long number;

	if (length >= sizeof(copy))
		return "a host's name has at most 255 bytes";
	*(char *)mempcpy(copy, text, length) = '\0';
	if (length && copy[length - 1] == '/')
		copy[length - 1] = '\0';
	if (!strncasecmp(name, SCHEME, strlen(SCHEME)))
		name += strlen(SCHEME);
	if (strstr(name, "://"))
		return "the only scheme is " SCHEME;
	digits = cut_port(&name);
	fault = check_host(name);
	if (fault)
		return fault;
	number = digits && consists_of(digits, DIGITS) ? strtoul(digits, NULL, 10) : 0;
	if (digits && (!number || number > UINT16_MAX))
		return "a port is a number from 1 to 65535";
	strcpy(host, name);
	*port = number;
	return NULL;
}

int cc_read_endpoint(const char *text, char host[CC_HOST_NAME_MAX], uint16_t *port)
{
	const char *fault = parse(text, host, port);
	size_t length = cc_trim(&text);

	if (!fault && *port)
		return 0;
	return cc_error(-EINVAL, "the address is \"%.*s\": %s; write host:port or [IPv6]:port",
			(int)min_size(length, 64), text, fault ?: "it has no port");
}

/* Whether an IPv6 address could also be a shorter one with @port after it. */
static bool may_end_in_port(const char *host, int port)
{
	const char *colon = strrchr(host, ':');
	char head[CC_HOST_NAME_MAX];

	if (!colon || !consists_of(colon + 1, DIGITS) || strtol(colon + 1, NULL, 10) != port)
		return false;
	snprintf(head, sizeof(head), "%.*s", (int)(colon - host), host);
	return is_address(AF_INET6, head);
}

int cc_read_master(char host[CC_HOST_NAME_MAX], uint16_t *port)
{
	const char *text = cc_getenv("MASTER_ADDR"), *fault;
	int number, err;

	if (!text)
		return cc_error(-EINVAL,
				"the job has several hosts, but MASTER_ADDR and MASTER_PORT do not name the first; set them, or COLLCOMM_ADDRESS");
	fault = parse(text, host, port);
	if (fault)
		return cc_error(-EINVAL, "MASTER_ADDR is \"%.64s\": %s", text, fault);
	if (!*port && !cc_getenv("MASTER_PORT"))
		return cc_error(-EINVAL, "MASTER_ADDR is set, but MASTER_PORT is not");
	number = *port;
	err = cc_getenv_int("MASTER_PORT", &number);
	if (err)
		return err;
	if (number < 1 || number > UINT16_MAX)
		return cc_error(-EINVAL, "MASTER_PORT is %d; it must be 1 to 65535", number);
	if (*port && *port != number)
		return cc_error(-EINVAL,
				"MASTER_ADDR is \"%.64s\", but MASTER_PORT is %d; give one port",
				text, number);
	if (!*port && !strchr(text, '[') && may_end_in_port(host, number))
		return cc_error(-EINVAL,
				"MASTER_ADDR is \"%.64s\", which may or may not end in the port; put the IPv6 address in brackets",
				text);
	*port = number;
	return 0;
}
