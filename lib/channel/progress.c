// SPDX-License-Identifier: MIT
#include <sys/eventfd.h>

#include "base/barrier.h"
#include "base/error.h"
#include "base/process.h"
#include "base/thread.h"
#include "channel/progress.h"

/* This is held while the thread starts or stops. */
static pthread_mutex_t lifetime = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static struct cc_fd kick = { .fd = -1 };

/* The thread holds this except while it polls. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, cc_progress_client) handlers = TAILQ_HEAD_INITIALIZER(handlers);
static unsigned int pausers;

static void enter_child(void)
{
	lifetime = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	TAILQ_INIT(&handlers);
	pausers = 0;
}

static void __attribute__((constructor)) watch_forks(void)
{
	pthread_atfork(NULL, NULL, enter_child);
}

void cc_progress_kick(void)
{
	eventfd_write(kick.fd, 1);
}

void cc_progress_pause(void)
{
	__atomic_fetch_add(&pausers, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&turn);
	__atomic_fetch_sub(&pausers, 1, __ATOMIC_RELAXED);
}

void cc_progress_resume(void)
{
	cc_progress_kick();
	pthread_mutex_unlock(&turn);
}

static void take_turn(struct cc_poller *poller)
{
	struct cc_progress_client *handler;
	unsigned int kicked;
	eventfd_t kicks;

	cc_poller_reset(poller, CC_NEVER);
	kicked = cc_poller_add(poller, kick.fd, POLLIN);
	TAILQ_FOREACH(handler, &handlers, link) {
		handler->watch(handler, poller);
		handler->watched = true;
	}
	pthread_mutex_unlock(&turn);
	cc_poller_wait(poller);
	if (cc_poller_ready(poller, kicked))
		eventfd_read(kick.fd, &kicks);
	/* A thread that never sleeps would win the mutex every time. */
	if (READ_ONCE(pausers))
		cc_nap(50 * CC_USEC);
	pthread_mutex_lock(&turn);
	TAILQ_FOREACH(handler, &handlers, link)
		if (handler->watched)
			handler->serve(handler, poller);
}

static void *run(void *unused)
{
	struct cc_poller poller = {};

	pthread_setname_np(pthread_self(), "collcomm-net");
	pthread_mutex_lock(&turn);
	while (!TAILQ_EMPTY(&handlers))
		take_turn(&poller);
	pthread_mutex_unlock(&turn);
	cc_poller_free(&poller);
	return NULL;
}

static int start(const struct cc_cpus *cpus)
{
	int err;

	cc_process_lock();
	cc_fd_adopt(&kick, eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
	cc_process_unlock();
	err = kick.fd < 0 ? cc_system_error("create an eventfd") :
			    cc_thread_start(&thread, cpus, run, NULL);
	if (err)
		cc_fd_close(&kick);
	return err;
}

int cc_progress_register(struct cc_progress_client *handler, const struct cc_cpus *cpus)
{
	int err;

	pthread_mutex_lock(&lifetime);
	cc_progress_pause();
	err = TAILQ_EMPTY(&handlers) ? start(cpus) : 0;
	handler->registered = !err;
	if (!err)
		TAILQ_INSERT_TAIL(&handlers, handler, link);
	cc_progress_resume();
	pthread_mutex_unlock(&lifetime);
	return err;
}

void cc_progress_unregister(struct cc_progress_client *handler)
{
	if (!handler->registered)
		return;
	pthread_mutex_lock(&lifetime);
	cc_progress_pause();
	TAILQ_REMOVE(&handlers, handler, link);
	handler->registered = false;
	cc_progress_resume();
	if (TAILQ_EMPTY(&handlers)) {
		pthread_join(thread, NULL);
		cc_fd_close(&kick);
	}
	pthread_mutex_unlock(&lifetime);
}
