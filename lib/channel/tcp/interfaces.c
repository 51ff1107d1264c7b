// SPDX-License-Identifier: MIT
/* Which of this host's addresses peers are told to try. The host's name plays no part. */
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "channel/tcp/address.h"

#define MAX_RULES 32
#define RULE_BYTES 64

struct rule {
	char name[RULE_BYTES];
	bool excludes;
	bool exact;
	int subnet_bits; /* -1: it is a name */
	struct in6_addr subnet;
};

struct rules {
	unsigned int count;
	bool any_includes;
	const struct in6_addr *favourite;
	struct rule list[MAX_RULES];
};

/* The lower, the better. */
enum {
	IPV6_PENALTY = 1,
	BRIDGE_PENALTY = 2,
	UNTRIED_PENALTY = 4,
	RULE_PENALTY = 8,
	LOOPBACK = 1000,
	UNUSABLE,
};

static bool starts_with(const char *name, const char *prefix)
{
	return !strncmp(name, prefix, strlen(prefix));
}

/* These lead to containers and guests, and often have one address on all hosts. */
static bool is_inner_bridge(const char *name)
{
	static const char *const prefixes[] = { "docker", "br-",   "virbr",   "veth",
						"cni",	  "lxcbr", "lxdbr",   "podman",
						"kube-",  "cali",  "flannel", "nodelocaldns" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

static bool read_subnet(struct rule *rule, char *slash)
{
	const char *digits = slash + 1;
	unsigned long bits = strtoul(digits, NULL, 10);

	*slash = '\0';
	if (!*digits || digits[strspn(digits, "0123456789")] || bits > 128 ||
	    !cc_address_parse(&rule->subnet, rule->name))
		return false;
	rule->subnet_bits = bits + (strchr(rule->name, ':') ? 0 : 96);
	return rule->subnet_bits <= 128;
}

/* A ^ holds for the rest of the list, as in NCCL. */
static bool read_rules(struct rules *rules, const char *text, const struct ifaddrs *all)
{
	static const char separators[] = ", ";
	bool excludes = false;

	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		struct rule *rule = &rules->list[rules->count];
		size_t length;
		char *slash;

		if (rules->count++ == MAX_RULES)
			return false;
		excludes |= *text == '^';
		text += *text == '^';
		*rule = (struct rule){ .excludes = excludes, *text == '=', .subnet_bits = -1 };
		text += rule->exact;
		length = strcspn(text, separators);
		if (!length || length >= RULE_BYTES || strcspn(text, "^=") < length)
			return false;
		memcpy(rule->name, text, length);
		text += length;
		rules->any_includes |= !excludes;
		for (const struct ifaddrs *next = all; next; next = next->ifa_next)
			rule->exact |= !strcmp(next->ifa_name, rule->name);
		slash = strchr(rule->name, '/');
		if (slash && !read_subnet(rule, slash))
			return false;
	}
	return true;
}

static bool matches(const struct rule *rule, const char *name, const struct in6_addr *address)
{
	if (rule->subnet_bits < 0)
		return rule->exact ? !strcmp(name, rule->name) : starts_with(name, rule->name);
	for (int bit = 0; bit < rule->subnet_bits; bit++)
		if ((address->s6_addr[bit / 8] ^ rule->subnet.s6_addr[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

static unsigned int grade(const struct rules *rules, const struct ifaddrs *interface,
			  struct in6_addr *address)
{
	unsigned int base = rules->any_includes ? UNUSABLE : 0;

	if (!interface->ifa_addr || !(interface->ifa_flags & IFF_UP) ||
	    !cc_address_of(address, interface->ifa_addr) || IN6_IS_ADDR_LINKLOCAL(address))
		return UNUSABLE;
	for (unsigned int i = 0; i < rules->count; i++) {
		if (!matches(&rules->list[i], interface->ifa_name, address))
			continue;
		if (rules->list[i].excludes)
			return UNUSABLE;
		base = min_size(base, (size_t)i * RULE_PENALTY);
	}
	if (base == UNUSABLE)
		return UNUSABLE;
	if (!rules->favourite || !IN6_ARE_ADDR_EQUAL(rules->favourite, address))
		base += UNTRIED_PENALTY;
	if (interface->ifa_flags & IFF_LOOPBACK &&
	    (IN6_IS_ADDR_LOOPBACK(address) ||
	     (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET)))
		base = LOOPBACK - IPV6_PENALTY;
	else if (is_inner_bridge(interface->ifa_name) || !(interface->ifa_flags & IFF_RUNNING))
		base += BRIDGE_PENALTY;
	return base + (IN6_IS_ADDR_V4MAPPED(address) ? 0 : IPV6_PENALTY);
}

/* One loopback address serves, and only if there is no other. */
static void pick(struct cc_addresses *addresses, const struct rules *rules,
		 const struct ifaddrs *all)
{
	for (unsigned int wanted = 0, next_best; wanted < UNUSABLE; wanted = next_best) {
		next_best = UNUSABLE;
		for (const struct ifaddrs *next = all; next; next = next->ifa_next) {
			struct in6_addr address;
			unsigned int its = grade(rules, next, &address);

			if (addresses->count == CC_MAX_ADDRESSES ||
			    (addresses->count && wanted >= LOOPBACK - IPV6_PENALTY))
				return;
			if (its > wanted)
				next_best = min_size(next_best, its);
			else if (its == wanted && !cc_addresses_have(addresses, &address))
				addresses->list[addresses->count++] = address;
		}
	}
}

int cc_find_addresses(struct cc_addresses *addresses, const struct in6_addr *favourite)
{
	const char *wanted = cc_setting(CC_SETTING_INTERFACES) ?: "";
	struct rules rules = { .favourite = favourite };
	struct ifaddrs *all;
	bool understood;

	if (getifaddrs(&all))
		return cc_system_error("list the network interfaces");
	addresses->count = 0;
	understood = read_rules(&rules, wanted, all);
	if (understood)
		pick(addresses, &rules, all);
	freeifaddrs(all);
	if (!understood)
		return cc_error(-EINVAL,
				"COLLCOMM_INTERFACES is \"%.64s\"; it must list up to %d names, prefixes or subnets, such as eth,10.1.0.0/16,^eth3",
				wanted, MAX_RULES);
	if (!addresses->count)
		return cc_error(-ENODEV,
				"no interface is up, has an address and suits COLLCOMM_INTERFACES, \"%.64s\"",
				wanted);
	return 0;
}
