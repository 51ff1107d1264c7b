/* SPDX-License-Identifier: MIT */
/* The library's own threads, and futexes. */
#ifndef CC_BASE_THREAD_H
#define CC_BASE_THREAD_H

#include <pthread.h>

#include "base/host.h"

/* It blocks all signals. With no @cpus it may run where its creator may. */
int cc_thread_start(pthread_t *thread, const struct cc_cpus *cpus, void *(*function)(void *),
		    void *arg);

/* Returns once *@word is not @value, after @ns, or for no reason. Processes may share the word. */
void cc_futex_wait(uint32_t *word, uint32_t value, uint64_t ns);
void cc_futex_wake(uint32_t *word);
void cc_futex_wake_all(uint32_t *word);

/* This thread is in a function of the caller's: a stream's callback, or a hook. */
extern __thread bool cc_in_callback __attribute__((visibility("hidden")));
extern __thread bool cc_in_proxy __attribute__((visibility("hidden")));

#endif
