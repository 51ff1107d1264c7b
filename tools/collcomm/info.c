// SPDX-License-Identifier: MIT
/* `collcomm info`: what a job started from here would get, and how to get more. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "api/comm.h"
#include "api/config.h"
#include "base/settings.h"
#include "command.h"
#include "share.h"
#include "transport/shm.h"

#define HUGE_PAGES_FILE "/sys/kernel/mm/transparent_hugepage/shmem_enabled"
#define LABEL "  %-22s "

static const char help[] =
	"Usage: collcomm info\n"
	"Show the CPU features, transports and limits in force here, and for each fast path\n"
	"that is off, why and how to turn it on.\n\n"
	"  -h, --help  print this\n\n"
	"The exit status is 1 if a communicator cannot be made with the present settings.\n";

static void print_cpu(const struct cc_host *host)
{
	char text[4096], *model = NULL;

	if (cc_read_file(text, sizeof(text), "/proc/cpuinfo"))
		model = strstr(text, "model name\t: ");
	puts("\nCPU");
	if (model) {
		model = strchr(model, ':') + 2;
		printf(LABEL "%.*s\n", "model", (int)strcspn(model, "\n"), model);
	}
	printf(LABEL "%u (", "CPUs allowed", cc_cpus_count(&host->allowed));
	print_cpus(&host->allowed);
	printf(")\n" LABEL "%zu KiB L2; %zu KiB L3, shared by %u CPUs\n", "caches",
	       host->l2_bytes / CC_KIB, host->l3_bytes / CC_KIB, host->l3_cpus);
	printf(LABEL, "instruction sets");
	for (const struct cc_isa *isa = cc_isas; isa->kernels; isa++)
		if (isa->usable())
			printf("%s%s", isa->kernels->name, isa[1].kernels ? " " : "\n");
}

static void print_transports(const char *fault)
{
	puts("\nTransports");
	printf(LABEL "%s%s\n", "shm", fault ? "off: " : "on: sealed memfds and futexes",
	       fault ?: "");
	printf(LABEL "off: not in this version, which runs on one host with no module\n",
	       "kmod, verbs, tcp");
}

static void print_arithmetic(const struct cc_kernels *used)
{
	const struct cc_kernels *best = used;

	cc_kernels_find(NULL, &best);
	printf(LABEL "%s: %s", "vector arithmetic", used == &cc_kernels_plain ? "off" : "on",
	       used->name);
	if (used != best)
		printf(", forced by COLLCOMM_ISA; unset it to use %s", best->name);
	else if (used != cc_isas[0].kernels)
		printf("; %s needs a CPU, or a VM's CPU model, with %s", cc_isas[0].kernels->name,
		       cc_isas[0].needs);
	putchar('\n');
}

static void print_spinning(const struct cc_host *host)
{
	unsigned int cpus = cc_cpus_count(&host->allowed);

	printf(LABEL, "spinning");
	if (host->quota_millicpus && host->quota_millicpus < 1000 * cpus)
		printf("off above %u ranks: the cgroup's quota is %.2f CPUs, so they sleep to wait; raise it (docker --cpus), or use a cpuset instead\n",
		       host->quota_millicpus / 1000, host->quota_millicpus / 1000.0);
	else
		printf("on up to %u ranks, a CPU each; more take turns, so give them more CPUs\n",
		       cpus);
}

static void print_huge_pages(void)
{
	char text[128];

	printf(LABEL, "huge pages in windows");
	if (!cc_read_file(text, sizeof(text), HUGE_PAGES_FILE))
		puts("off: the kernel has no transparent huge pages, or /sys is not mounted");
	else if (strstr(text, "[never]") || strstr(text, "[deny]"))
		printf("off: the kernel gives shared memory none; as root, echo advise >%s\n",
		       HUGE_PAGES_FILE);
	else
		puts("on");
}

static void print_fast_paths(const struct cc_config *config)
{
	puts("\nFast paths");
	print_arithmetic(config->kernels);
	if (config->algorithm)
		printf(LABEL "off: COLLCOMM_ALGORITHM forces %s; unset it\n", "choice of algorithm",
		       config->algorithm);
	else
		printf(LABEL "on: by size, type and number of ranks\n", "choice of algorithm");
	print_spinning(&config->job.host);
	printf(LABEL "on: for large buffers from collcomm_mem_alloc() that are registered\n",
	       "zero-copy");
	printf(LABEL "off: peers cannot map it; allocate with collcomm_mem_alloc() instead\n",
	       "zero-copy from malloc");
	print_huge_pages();
	printf(LABEL "%s\n", "binding by topology",
	       sharing_knows_topology ?
		       "on: collcomm run uses hwloc" :
		       "off: built without hwloc; install libhwloc-dev or hwloc-devel and rebuild");
}

static void print_limit(const char *name, int resource, const char *use)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY)
		printf(LABEL "unlimited\n", name);
	else
		printf(LABEL "%llu; %s\n", name, (unsigned long long)limit.rlim_cur, use);
}

static void print_limits(const struct cc_config *config)
{
	static const unsigned int sizes[] = { 2, 8, 64, CC_MAX_RANKS };
	const struct cc_host *host = &config->job.host;

	puts("\nLimits");
	printf(LABEL "%d\n", "ranks", CC_MAX_RANKS);
	printf(LABEL "%d for a communicator\n", "windows", CC_MAX_WINDOWS);
	printf(LABEL, "shared memory a rank");
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		printf("%s%zu KiB at %u ranks", i ? ", " : "at most ",
		       cc_shm_bytes(sizes[i]) / sizes[i] / CC_KIB, sizes[i]);
	putchar('\n');
	print_limit("open files", RLIMIT_NOFILE, "a communicator holds 3, and an allocation 1");
	print_limit("file size", RLIMIT_FSIZE, "shared memory counts as a file");
	if (host->quota_millicpus)
		printf(LABEL "%.2f CPUs\n", "CPU quota", host->quota_millicpus / 1000.0);
	else
		printf(LABEL "none\n", "CPU quota");
	if (config->job.timeout_ms < 0)
		printf(LABEL "none\n", "timeout");
	else
		printf(LABEL "%d ms\n", "timeout", config->job.timeout_ms);
}

static void print_settings(void)
{
	puts("\nVariables");
	for (int i = 0; i < CC_SETTINGS; i++) {
		const char *value = cc_setting(i);

		if (value)
			printf(LABEL "= %s\n", cc_settings[i].name,
			       cc_settings[i].secret ? "(hidden)" : value);
		else
			printf(LABEL "unset (%s)\n", cc_settings[i].name, cc_settings[i].purpose);
	}
}

int info_command(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };
	struct collcomm_config alone = COLLCOMM_CONFIG_INIT;
	struct collcomm_comm *comm;
	struct cc_config config;
	int err;

	next_option(argc, argv, "", options, help);
	if (optind < argc)
		usage_error("unexpected '%s'", argv[optind]);
	printf("collcomm %d.%d.%d\n", COLLCOMM_VERSION_MAJOR, COLLCOMM_VERSION_MINOR,
	       COLLCOMM_VERSION_PATCH);
	if (cc_config_resolve(&config, NULL, 0)) {
		complain("%s", collcomm_last_error());
		print_settings();
		return 1;
	}
	print_cpu(&config.job.host);
	alone.root = 0;
	err = collcomm_init_all(&comm, 1, &alone) ?: cc_try_meeting(&config.job);
	print_transports(err ? collcomm_last_error() : NULL);
	collcomm_destroy(comm);
	print_fast_paths(&config);
	print_limits(&config);
	print_settings();
	return err ? 1 : 0;
}
