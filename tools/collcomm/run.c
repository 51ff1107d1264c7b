// SPDX-License-Identifier: MIT
/* `collcomm run`: starts ranks on this host, and ends them together. */
#include <collcomm.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/settings.h"
#include "command.h"
#include "share.h"

/* After a rank fails, the others get time to say what they saw, and then to clean up. */
#define TERM_AFTER (500 * CC_MSEC)
#define KILL_AFTER (2500 * CC_MSEC)
#define TICK (50 * CC_MSEC)

static const char help[] =
	"Usage: collcomm run -n N [OPTION]... PROGRAM [ARGUMENT]...\n"
	"Start N ranks of PROGRAM on this host, each on an equal share of the cores.\n\n"
	"  -n, --nranks N  how many ranks: 1 to 256\n"
	"      --no-bind   let every rank use all the CPUs\n"
	"      --dry-run   print each rank's CPUs, and start nothing\n"
	"  -h, --help      print this\n\n"
	"Each rank gets COLLCOMM_RANK, COLLCOMM_NRANKS and COLLCOMM_ID; rank 0 gets the standard\n"
	"input. Signals are passed on. When a rank fails, the others are ended, and the exit\n"
	"status is that rank's (128 + the signal, if one ended it).\n";

static const int forwarded[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

struct job {
	char **argv;
	unsigned int nranks;
	unsigned int running;
	pid_t pids[CC_MAX_RANKS]; /* 0 once reaped */
	struct cc_cpus *shares; /* NULL: no binding */
	sigset_t inherited_mask;
	int status; /* of the first rank to fail */
	uint64_t failed_at;
};

void print_cpus(const struct cc_cpus *cpus)
{
	const char *separator = "";

	for (unsigned int first = 0; first < CC_MAX_CPUS; first++) {
		unsigned int last = first;

		if (!cc_cpus_has(cpus, first))
			continue;
		while (last + 1 < CC_MAX_CPUS && cc_cpus_has(cpus, last + 1))
			last++;
		printf(last > first ? "%s%u-%u" : "%s%u", separator, first, last);
		separator = ",";
		first = last;
	}
}

static int set_number(enum cc_setting setting, unsigned int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	return setenv(cc_settings[setting].name, text, 1);
}

/* Returns only if the program cannot be started. */
static void become_rank(const struct job *job, unsigned int rank, pid_t launcher)
{
	/* If the launcher is killed, no rank stays behind. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != launcher)
		_exit(1);
	if (job->shares &&
	    sched_setaffinity(0, sizeof(job->shares[rank]), (cpu_set_t *)&job->shares[rank]))
		complain("cannot bind rank %u, which may be slower: %s", rank, strerror(errno));
	if (rank) {
		int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

		if (nothing > 0)
			dup2(nothing, STDIN_FILENO);
	}
	sigprocmask(SIG_SETMASK, &job->inherited_mask, NULL);
	if (!set_number(CC_SETTING_RANK, rank))
		execvp(job->argv[0], job->argv);
}

static void fail_job(struct job *job, int status)
{
	job->status = status;
	job->failed_at = cc_now();
}

static void start_rank(struct job *job, unsigned int rank)
{
	pid_t launcher = getpid(), pid;
	int report[2], code = 0;

	if (pipe2(report, O_CLOEXEC)) {
		complain("cannot start rank %u: %s", rank, strerror(errno));
		fail_job(job, 1);
		return;
	}
	pid = fork();
	if (!pid) {
		become_rank(job, rank, launcher);
		code = errno;
		_exit(write(report[1], &code, sizeof(code)) < 0 ? 1 : 127);
	}
	if (pid < 0)
		code = errno;
	close(report[1]);
	if (pid > 0) {
		job->pids[rank] = pid;
		job->running++;
	}
	/* A successful exec closes the pipe with nothing in it. */
	if (pid < 0 || read(report[0], &code, sizeof(code)) > 0) {
		complain("cannot run '%s' as rank %u: %s", job->argv[0], rank, strerror(code));
		fail_job(job, code == ENOENT ? 127 : 126);
	}
	close(report[0]);
}

static void signal_ranks(const struct job *job, int signal)
{
	for (unsigned int rank = 0; rank < job->nranks; rank++)
		if (job->pids[rank])
			kill(job->pids[rank], signal);
}

/* What ranks have left running becomes this process's children. Returns whether there is any. */
static bool kill_orphans(void)
{
	char list[4096], *next = list;
	pid_t pid;

	if (!cc_read_file(list, sizeof(list), "/proc/self/task/%d/children", getpid()))
		return false;
	/* A number that the buffer cut short has no space after it, and is another process's. */
	while ((pid = strtol(next, &next, 10)) > 0 && *next == ' ')
		if (!waitpid(pid, NULL, WNOHANG))
			kill(pid, SIGKILL);
	return true;
}

static void note_exit(struct job *job, unsigned int rank, int status)
{
	job->pids[rank] = 0;
	job->running--;
	if (!status || job->status)
		return;
	if (WIFSIGNALED(status))
		complain("rank %u was killed by signal %d (%s)", rank, WTERMSIG(status),
			 strsignal(WTERMSIG(status)));
	else
		complain("rank %u exited with status %d", rank, WEXITSTATUS(status));
	fail_job(job, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* @first is the child that the signal told of. It ended before any other that is waiting. */
static void reap(struct job *job, pid_t first)
{
	int status;
	pid_t pid = first > 0 ? waitpid(first, &status, WNOHANG) : 0;

	for (; pid > 0 || (pid = waitpid(-1, &status, WNOHANG)) > 0; pid = 0)
		for (unsigned int rank = 0; rank < job->nranks; rank++)
			if (job->pids[rank] == pid)
				note_exit(job, rank, status);
}

static void supervise(struct job *job, const sigset_t *watched)
{
	const struct timespec tick = cc_timespec(TICK);
	bool terminated = false;

	while (job->running) {
		siginfo_t info;
		int signal = sigtimedwait(watched, &info, job->status ? &tick : NULL);

		if (signal == SIGCHLD)
			reap(job, info.si_pid);
		/* The terminal sends its interrupt and quit to the ranks by itself. */
		else if (signal == SIGHUP || (signal > 0 && info.si_code != SI_KERNEL))
			signal_ranks(job, signal);
		if (job->status && !terminated && cc_now() - job->failed_at >= TERM_AFTER) {
			signal_ranks(job, SIGTERM);
			terminated = true;
		}
		if (job->status && cc_now() - job->failed_at >= KILL_AFTER)
			signal_ranks(job, SIGKILL);
	}
	for (uint64_t end = cc_now() + CC_SEC; job->status && cc_now() < end && kill_orphans();)
		cc_nap(CC_MSEC);
}

static int launch(struct job *job)
{
	struct collcomm_id id;
	sigset_t watched;

	if (collcomm_id_create(&id, NULL)) {
		complain("%s", collcomm_last_error());
		return 1;
	}
	if (setenv(cc_settings[CC_SETTING_ID].name, id.text, 1) ||
	    set_number(CC_SETTING_NRANKS, job->nranks)) {
		complain("cannot set the ranks' variables: %s", strerror(errno));
		return 1;
	}
	/* If it was inherited as ignored, the kernel would reap the ranks, statuses and all. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&watched);
	sigaddset(&watched, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(forwarded); i++)
		sigaddset(&watched, forwarded[i]);
	sigprocmask(SIG_BLOCK, &watched, &job->inherited_mask);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (unsigned int rank = 0; rank < job->nranks && !job->status; rank++)
		start_rank(job, rank);
	supervise(job, &watched);
	return job->status;
}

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
	if (job.shares && !share_cpus(shares, job.nranks)) {
		complain("cannot read the CPUs' topology, so the ranks are not bound");
		job.shares = NULL;
	}
	if (!dry_run)
		return launch(&job);
	print_shares(&job);
	return 0;
}
