// SPDX-License-Identifier: MIT
/*
 * A handler from atexit() runs after those that the program has registered since. But exit() runs
 * the destructors of its thread's thread_local objects before all handlers, so the main thread gets
 * one. In another thread, that could not tell the end of the process from its own.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/exiting.h"

/* glibc exports this for the run-time libraries of C++ and Rust, but no header declares it. */
int add_thread_destructor(void (*destructor)(void *), void *arg,
			  void *in_library) __asm__("__cxa_thread_atexit_impl");

__thread bool cc_is_exiting;

static void note_exit(void)
{
	cc_is_exiting = true;
}

static void end_main_thread(void *unused)
{
	note_exit();
}

static void __attribute__((constructor)) watch_main_thread(void)
{
	static char in_library;

	if (syscall(SYS_gettid) == getpid())
		add_thread_destructor(end_main_thread, NULL, &in_library);
}

static void add_handler(void)
{
	atexit(note_exit);
}

void cc_watch_for_exit(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, add_handler);
}
