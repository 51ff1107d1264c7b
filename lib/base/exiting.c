// SPDX-License-Identifier: MIT
/*
 * A handler from atexit() would run after those that the program has registered since. But exit()
 * runs the destructors of its thread's thread_local objects before all handlers, so this adds one.
 */
#include <stddef.h>

#include "base/exiting.h"

/* glibc exports this for the run-time libraries of C++ and Rust, but no header declares it. */
int add_thread_destructor(void (*destructor)(void *), void *arg,
			  void *in_library) __asm__("__cxa_thread_atexit_impl");

__thread bool cc_is_exiting;

static void note_exit(void *unused)
{
	cc_is_exiting = true;
}

void cc_watch_for_exit(void)
{
	static __thread bool watched;
	static char in_library;

	if (!watched)
		add_thread_destructor(note_exit, NULL, &in_library);
	watched = true;
}

/* The main thread may run the handlers for streams that other threads have made. */
static void __attribute__((constructor)) watch_loading_thread(void)
{
	cc_watch_for_exit();
}
