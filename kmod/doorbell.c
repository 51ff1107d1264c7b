// SPDX-License-Identifier: GPL-2.0
/*
 * Doorbells are counters in the domain's memory, and user space rings them with a store. Here are
 * the sleeping and the waking. A waker always takes the wait queue's lock, which orders its store
 * before the sleeper's next look.
 */
#include <linux/highmem.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/shmem_fs.h>

#include "internal.h"
#include "trace.h"

int collcomm_bell_get(struct collcomm_bell *bell, struct collcomm_domain *domain, u64 base,
		      u32 from_base)
{
	u64 size = i_size_read(file_inode(domain->memory)), offset = base + from_base;
	struct page *page;

	if (base >= size || offset >= size || !IS_ALIGNED(offset, sizeof(u32)))
		return -EINVAL;
	page = shmem_read_mapping_page(domain->memory->f_mapping, offset >> PAGE_SHIFT);
	if (IS_ERR(page))
		return -ENOMEM;
	/* Otherwise reclaim could drop a page that only the kernel has written. */
	set_page_dirty_lock(page);
	*bell = (struct collcomm_bell){ page, offset_in_page(offset) };
	return 0;
}

void collcomm_bell_put(struct collcomm_bell *bell)
{
	if (bell->page)
		put_page(bell->page);
	bell->page = NULL;
}

void collcomm_bell_ring(struct collcomm_bell *bell, struct collcomm_seat *waiter)
{
	atomic_t *counter = kmap_local_page(bell->page) + bell->offset;

	/* Publishes the copy. Pairs with the acquire in has_rung(), and with user space's. */
	atomic_fetch_inc_release(counter);
	kunmap_local(counter);
	wake_up_interruptible_all(&waiter->waiters);
}

static bool has_rung(const struct collcomm_watch *watch)
{
	atomic_t *counter = kmap_local_page(watch->bell.page) + watch->bell.offset;
	/* Pairs with the release in collcomm_bell_ring(), or with a ringer's in user space. */
	u32 value = atomic_read_acquire(counter);

	kunmap_local(counter);
	return (s32)(value - watch->target) >= 0;
}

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

	if (has_rung(watch))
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

int collcomm_doorbell_wait(struct collcomm_call *call)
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

int collcomm_doorbell_arm(struct collcomm_call *call)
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

int collcomm_doorbell_wake(struct collcomm_call *call)
{
	struct collcomm_domain *domain = call->domain;
	u32 seat = call->args.wake.seat;

	atomic64_inc(&call->member->counters.wakes);
	if (seat >= domain->nseats)
		return -EINVAL;
	wake_up_interruptible_all(&domain->seats[array_index_nospec(seat, domain->nseats)].waiters);
	return 0;
}

__poll_t collcomm_doorbell_poll(struct file *file, poll_table *table)
{
	struct collcomm_member *member = file->private_data;
	struct collcomm_domain *domain = collcomm_member_domain(member);
	__poll_t events = 0;

	if (!domain)
		return EPOLLERR;
	poll_wait(file, &domain->seats[member->seat].waiters, table);
	spin_lock(&member->lock);
	if (member->armed.bell.page) {
		events |= has_news(&member->armed, domain) ? EPOLLHUP : 0;
		events |= has_rung(&member->armed) ? EPOLLIN | EPOLLRDNORM : 0;
	}
	spin_unlock(&member->lock);
	return events;
}
