// SPDX-License-Identifier: GPL-2.0
/*
 * Sleeping until a doorbell has rung, and waking. A waker always takes the wait queue's lock, which
 * orders its store before the sleeper's next look.
 */
#include <linux/nospec.h>
#include <linux/sched/signal.h>

#include "call.h"
#include "trace.h"
#include "wait.h"

static bool has_news(const struct collcomm_watch *watch, const struct collcomm_domain *domain)
{
	/* A member's last ring is seen with its departure. Pairs with collcomm_domain_leave(). */
	return smp_load_acquire(&domain->status->departures) != watch->departures;
}

static int start_watch(struct collcomm_watch *watch, struct collcomm_call *call)
{
	const struct collcomm_await *args = &call->args.await;

	watch->target = args->target;
	watch->departures = args->departures;
	return collcomm_bell_get(&watch->bell, call->domain, args->bell_base, args->bell);
}

/* Returns -EAGAIN if the wait goes on. */
static int outcome(const struct collcomm_watch *watch, const struct collcomm_domain *domain,
		   bool late)
{
	bool news = has_news(watch, domain);

	if (collcomm_bell_has_reached(&watch->bell, watch->target))
		return 0;
	if (news)
		return -ECONNRESET;
	if (late)
		return -ETIMEDOUT;
	return signal_pending(current) ? -ERESTARTSYS : -EAGAIN;
}

static int sleep_on_watch(struct collcomm_call *call, const struct collcomm_watch *watch,
			  ktime_t *deadline)
{
	wait_queue_head_t *waiters = &call->domain->seats[call->member->seat].waiters;
	bool late = !call->args.await.timeout_ns;
	DEFINE_WAIT(wait);
	int err;

	for (;;) {
		prepare_to_wait(waiters, &wait, TASK_INTERRUPTIBLE);
		err = outcome(watch, call->domain, late);
		if (err != -EAGAIN)
			break;
		late = !schedule_hrtimeout_range(deadline, current->timer_slack_ns,
						 HRTIMER_MODE_ABS);
	}
	finish_wait(waiters, &wait);
	return err;
}

int collcomm_wait(struct collcomm_call *call)
{
	struct collcomm_await *args = &call->args.await;
	bool timed = args->timeout_ns < KTIME_MAX;
	struct collcomm_watch watch;
	ktime_t deadline;
	int err;

	atomic64_inc(&call->member->counters.waits);
	deadline = timed ? ktime_add_safe(ktime_get(), args->timeout_ns) : KTIME_MAX;
	err = start_watch(&watch, call);
	if (err)
		return err;
	err = sleep_on_watch(call, &watch, timed ? &deadline : NULL);
	collcomm_bell_put(&watch.bell);
	trace_collcomm_wait(call->member, args, err);
	if (err != -ERESTARTSYS || !timed)
		return err;
	args->timeout_ns = max_t(ktime_t, ktime_sub(deadline, ktime_get()), 0);
	return collcomm_respond(call) ? -EINTR : err;
}

int collcomm_wait_arm(struct collcomm_call *call)
{
	struct collcomm_member *member = call->member;
	struct collcomm_watch watch;
	int err;

	if (call->args.await.timeout_ns)
		return -EINVAL;
	err = start_watch(&watch, call);
	if (err)
		return err;
	spin_lock(&member->lock);
	swap(member->armed, watch);
	spin_unlock(&member->lock);
	collcomm_bell_put(&watch.bell);
	/* Those that poll already must look at the new doorbell. */
	wake_up_interruptible_all(&call->domain->seats[member->seat].waiters);
	return 0;
}

int collcomm_wait_wake(struct collcomm_call *call)
{
	struct collcomm_domain *domain = call->domain;
	u32 seat = call->args.wake.seat;

	atomic64_inc(&call->member->counters.wakes);
	if (seat >= domain->nseats)
		return -EINVAL;
	wake_up_interruptible_all(&domain->seats[array_index_nospec(seat, domain->nseats)].waiters);
	return 0;
}

__poll_t collcomm_wait_poll(struct file *file, poll_table *table)
{
	struct collcomm_member *member = file->private_data;
	struct collcomm_domain *domain = collcomm_member_domain(member);
	__poll_t events = 0;

	if (!domain)
		return EPOLLERR;
	poll_wait(file, &domain->seats[member->seat].waiters, table);
	spin_lock(&member->lock);
	if (member->armed.bell.page) {
		if (has_news(&member->armed, domain))
			events |= EPOLLHUP;
		if (collcomm_bell_has_reached(&member->armed.bell, member->armed.target))
			events |= EPOLLIN | EPOLLRDNORM;
	}
	spin_unlock(&member->lock);
	return events;
}
