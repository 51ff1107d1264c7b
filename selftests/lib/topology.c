// SPDX-License-Identifier: GPL-2.0
/* Which cache, node and socket a rank is found to be in, on made-up machines. */
#include <collcomm.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <sys/stat.h>

#include "support/harness.h"

#include "base/host.h"

/* Two sockets of two nodes of six dies of eight cores. CPU n + CORES is core n's second thread. */
#define DIE 8
#define NODE (6 * DIE)
#define SOCKET (2 * NODE)
#define CORES (2 * SOCKET)

FIXTURE(sysfs)
{
	char root[32];
};

FIXTURE_SETUP(sysfs)
{
	strcpy(self->root, "/tmp/topology-XXXXXX");
	ASSERT_NE(NULL, mkdtemp(self->root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

FIXTURE_TEARDOWN(sysfs)
{
	nftw(self->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void plant(const char *root, unsigned int cpu, const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/cpu/cpu%u/%s", root, cpu, name);
	for (char *slash = path + strlen(root); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "we");
	if (!file || fprintf(file, "%s\n", text) < 0 || fclose(file))
		abort();
}

static void plant_list(const char *root, unsigned int cpu, const char *name, unsigned int cores)
{
	unsigned int first = cpu % CORES / cores * cores, last = first + cores - 1;
	char list[64];

	snprintf(list, sizeof(list), "%u-%u,%u-%u", first, last, first + CORES, last + CORES);
	plant(root, cpu, name, list);
}

static void plant_cpu(const char *root, unsigned int cpu)
{
	char node[32];

	plant(root, cpu, "cache/index0/level", "1");
	plant(root, cpu, "cache/index1/level", "2");
	plant(root, cpu, "cache/index1/size", "1024K");
	plant_list(root, cpu, "cache/index1/shared_cpu_list", 1);
	plant(root, cpu, "cache/index2/level", "3");
	plant(root, cpu, "cache/index2/size", "32768K");
	plant_list(root, cpu, "cache/index2/shared_cpu_list", DIE);
	/* Nodes need not be numbered densely. */
	snprintf(node, sizeof(node), "node%u/cpulist", cpu % CORES / NODE * 100);
	plant_list(root, cpu, node, NODE);
	plant_list(root, cpu, "topology/core_siblings_list", SOCKET);
}

static struct cc_host probe(const char *root, const char *cpus)
{
	struct cc_host host = {};

	if (!cc_cpus_parse(&host.allowed, cpus))
		abort();
	cc_host_probe_topology(&host, root);
	return host;
}

TEST_F(sysfs, two_ranks_have_one_id_just_if_they_share_the_domain)
{
	static const unsigned int cpus[] = { 0, 7, 8, 47, 48, 95, 96, 191, 192, 200, 383 };
	static const unsigned int cores[] = { DIE, NODE, SOCKET };
	struct cc_locality found[ARRAY_SIZE(cpus)];

	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
		struct cc_host host;
		char list[16];

		plant_cpu(self->root, cpus[i]);
		snprintf(list, sizeof(list), "%u", cpus[i]);
		host = probe(self->root, list);
		ASSERT_EQ(CC_MIB, host.l2_bytes);
		ASSERT_EQ(32 * CC_MIB, host.l3_bytes);
		ASSERT_EQ(2 * DIE, host.l3_cpus);
		found[i] = host.locality;
		for (size_t domain = 0; domain < ARRAY_SIZE(cores); domain++) {
			ASSERT_NE(0, found[i].id[domain]);
			for (size_t j = 0; j < i; j++)
				ASSERT_EQ(cpus[i] % CORES / cores[domain] ==
						  cpus[j] % CORES / cores[domain],
					  found[i].id[domain] == found[j].id[domain]);
		}
	}
}

TEST_F(sysfs, a_rank_that_spans_domains_is_in_none_of_them)
{
	/* Each spans one more kind than the one before. */
	static const char *const lists[] = { "0-7,192-199", "0-8", "0,48", "0,383" };

	plant_cpu(self->root, 0);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (size_t domain = 0; domain < CC_DOMAINS; domain++)
			ASSERT_EQ(domain >= i && domain <= CC_DOMAIN_SOCKET,
				  !!probe(self->root, lists[i]).locality.id[domain]);
}

TEST_F(sysfs, missing_or_garbled_files_make_the_host_one_level)
{
	plant(self->root, 1, "cache/index0/level", "3");
	plant(self->root, 1, "cache/index0/shared_cpu_list", "0-99999999");
	plant(self->root, 1, "node0/cpulist", "");
	plant(self->root, 1, "topology/core_siblings_list", "7-2");
	for (size_t domain = 0; domain < CC_DOMAINS; domain++) {
		ASSERT_EQ(0, probe(self->root, "0").locality.id[domain]);
		ASSERT_EQ(0, probe(self->root, "1").locality.id[domain]);
	}
}

TEST(one_cpu_of_this_machine_is_within_one_socket)
{
	struct cc_host host;
	cpu_set_t one = {};

	if (access("/sys/devices/system/cpu/cpu0/topology", F_OK))
		SKIP(return, "sysfs has no topology here");
	CPU_SET(sched_getcpu(), &one);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(one), &one));
	ASSERT_EQ(0, cc_host_probe(&host));
	ASSERT_NE(0, host.locality.id[CC_DOMAIN_SOCKET]);
}

TEST(a_stated_locality_replaces_the_kernels_and_a_malformed_one_fails_init)
{
	static const char *const wrong[] = { "1",      "1.2",	    "1.2.",   "1.2.3.4", "1..3",
					     "-1.0.0", "0.0.65535", "0.**.0", "0.0.x" };
	struct collcomm_comm *comm;
	struct cc_host host;

	setenv("COLLCOMM_LOCALITY", "0.*.65534", 1);
	ASSERT_EQ(0, cc_host_probe(&host));
	ASSERT_EQ(1, host.locality.id[CC_DOMAIN_SOCKET]);
	ASSERT_EQ(0, host.locality.id[CC_DOMAIN_NODE]);
	ASSERT_EQ(65535, host.locality.id[CC_DOMAIN_CACHE]);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		setenv("COLLCOMM_LOCALITY", wrong[i], 1);
		ASSERT_EQ(-EINVAL, collcomm_init(&comm, NULL));
		ASSERT_NE(NULL, strstr(collcomm_last_error(), "COLLCOMM_LOCALITY"));
	}
}

TEST_HARNESS_MAIN
