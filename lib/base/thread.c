// SPDX-License-Identifier: MIT
#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

#define LEAST_STACK (2 * CC_MIB)
#define USUAL_STACK (8 * CC_MIB)
#define MOST_STACK (64 * CC_MIB)

__thread bool cc_in_callback;
__thread bool cc_in_proxy;

static int add_tls_bytes(struct dl_phdr_info *object, size_t size, void *total)
{
	for (unsigned int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			*(size_t *)total +=
				object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
	return 0;
}

/*
 * The caller's callbacks run on our threads, so they get the stack limit, as its own threads would.
 * A huge limit is meant for the main thread alone, and a stack of that size may not fit.
 */
static size_t choose_stack_bytes(void)
{
	size_t bytes = USUAL_STACK;
	struct rlimit limit;

	if (!getrlimit(RLIMIT_STACK, &limit) && limit.rlim_cur <= MOST_STACK)
		bytes = max_size(limit.rlim_cur, LEAST_STACK);
	/* glibc takes the program's thread-local variables out of the stack. */
	dl_iterate_phdr(add_tls_bytes, &bytes);
	return align_up(bytes, sysconf(_SC_PAGESIZE));
}

static int create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
		  void *arg)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = pthread_create(thread, attributes, function, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

int cc_thread_start(pthread_t *thread, const struct cc_cpus *cpus, void *(*function)(void *),
		    void *arg)
{
	pthread_attr_t attributes;
	int err;

	pthread_attr_init(&attributes);
	err = pthread_attr_setstacksize(&attributes, choose_stack_bytes());
	if (!err && cc_cpus_count(cpus))
		err = pthread_attr_setaffinity_np(&attributes, sizeof(*cpus),
						  (const cpu_set_t *)cpus);
	err = err ?: create(thread, &attributes, function, arg);
	pthread_attr_destroy(&attributes);
	if (!err)
		return 0;
	if (err == EINVAL)
		return cc_error(-ENODEV,
				"this process may use none of the CPUs in COLLCOMM_THREAD_CPUS");
	/* The EAGAIN of a reached limit would look like work that is still under way. */
	errno = err == EAGAIN ? ENOMEM : err;
	return cc_system_error("start a thread (see ulimit -u and -v, and pids.max)");
}

void cc_futex_wait(uint32_t *word, uint32_t value, uint64_t ns)
{
	struct timespec limit = cc_timespec(ns);

	syscall(SYS_futex, word, FUTEX_WAIT, value, ns == CC_NEVER ? NULL : &limit, NULL, 0);
}

void cc_futex_wake(uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void cc_futex_wake_all(uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}
