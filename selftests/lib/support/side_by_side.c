// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "network.h"
#include "side_by_side.h"
#include "threads.h"

#define MAX_SCENARIOS 32

static _Noreturn void run_scenario(const struct scenario *scenario)
{
	struct job job = scenario->job;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (scenario->hosts) {
		build_network(scenario->hosts, IPV4);
		job.hosts = 1;
		job.no_init = true;
	}
	_exit(!run_ranks(job));
}

bool run_side_by_side(const struct scenario *scenarios, size_t count)
{
	pid_t pids[MAX_SCENARIOS];
	bool passed = true;

	CHECK(count <= MAX_SCENARIOS);
	fflush(stdout);
	for (size_t i = 0; i < count; i++) {
		pids[i] = fork();
		CHECK(pids[i] >= 0);
		if (!pids[i])
			run_scenario(&scenarios[i]);
	}
	for (size_t i = 0; i < count; i++) {
		int status;

		CHECK_EQ(pids[i], waitpid(pids[i], &status, 0));
		printf("# %s: %s\n", status ? "FAILED" : "passed", scenarios[i].name);
		passed &= !status;
	}
	fflush(stdout);
	return passed;
}

void stop_process(pid_t pid)
{
	CHECK_OK(kill(pid, SIGSTOP));
	EVENTUALLY(thread_state(pid) == 'T');
}
