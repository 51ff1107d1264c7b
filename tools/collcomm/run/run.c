// SPDX-License-Identifier: MIT
/* `collcomm run`: its options. */
#include <stdio.h>
#include <unistd.h>

#include "base/settings.h"
#include "base/settings_check.h"
#include "command.h"
#include "job.h"
#include "share.h"

static const char help[] =
	"Usage: collcomm run -n N [OPTION]... PROGRAM [ARGUMENT]...\n"
	"Start N ranks of PROGRAM on this host, each on an equal share of the cores.\n\n"
	"  -n, --nranks N  how many ranks: 1 to 256\n"
	"      --no-bind   let every rank use all the CPUs\n"
	"      --dry-run   print each rank's CPUs, and start nothing\n"
	"  -h, --help      print this\n\n"
	"Each rank gets COLLCOMM_RANK, COLLCOMM_NRANKS and COLLCOMM_ID; rank 0 gets the standard\n"
	"input. Signals are passed on. When a rank fails, the others are ended, and the exit\n"
	"status is that rank's (128 + the signal, if one ended it). A rank that exits with 0\n"
	"while others wait for it in collcomm_init() fails the job with status 1.\n";

static void print_shares(const struct job *job)
{
	for (unsigned int rank = 0; rank < job->nranks; rank++) {
		printf("rank %u: ", rank);
		if (job->shares)
			print_cpus(&job->shares[rank]);
		puts(job->shares ? "" : "not bound");
	}
}

int run_command(int argc, char **argv)
{
	static const struct option options[] = {
		{ "nranks", required_argument, NULL, 'n' },
		{ "no-bind", no_argument, NULL, 'B' },
		{ "dry-run", no_argument, NULL, 'D' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	static struct cc_cpus shares[CC_MAX_RANKS];
	struct job job = { .shares = shares };
	bool dry_run = false;
	int option;

	while ((option = next_option(argc, argv, "n:", options, help)) >= 0) {
		if (option == 'n')
			job.nranks = parse_number("-n", optarg, 1, CC_MAX_RANKS);
		else if (option == 'B')
			job.shares = NULL;
		else
			dry_run = true;
	}
	if (!job.nranks)
		usage_error("say how many ranks to start, with -n");
	if (optind == argc && !dry_run)
		usage_error("say which program to run");
	job.argv = argv + optind;
	cc_find_misspelt(complain);
	if (job.shares && !share_cpus(shares, job.nranks)) {
		complain("cannot read the CPUs' topology, so the ranks are not bound");
		job.shares = NULL;
	}
	if (dry_run) {
		print_shares(&job);
		return 0;
	}
	return run_job(&job);
}
