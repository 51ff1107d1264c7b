/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who holds a reference to whom:
 *
 *   a mapping -> its file, and the window that it maps
 *   a file    -> its member
 *   a member  -> its domain, its mm_struct (not the address space), the DMA channels, the module
 *   a domain  -> the page of marks of each member that it has had
 *   a copy    -> its member, and until it has ended the pins of its windows
 *   a handle  -> the pins of its window
 *   the pins  -> their window, and its owner
 *
 * Nothing holds a mapping or a file, so members that map each other form no cycle.
 *
 * Locks, outermost first: mmap_lock, of one address space at a time; then domains_lock,
 * domain->lock, window->fault_lock or channel->stop_lock, one at a time; then the spinlocks. The
 * MMU notifiers take only spinlocks, so all the others may be held while allocating. No user memory
 * is touched under any of them.
 */
#ifndef COLLCOMM_INTERNAL_H
#define COLLCOMM_INTERNAL_H

#include <linux/collcomm.h>
#include <linux/completion.h>
#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/mmu_notifier.h>
#include <linux/poll.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

struct io_uring_cmd;
struct collcomm_queue;

struct collcomm_seat {
	wait_queue_head_t waiters;
	/* Of the member's file, for as long as that can be mapped. Under the domain's lock. */
	struct address_space *mapping;
	struct page *marks; /* set once, when the seat is taken */
};

/* What all of one user's domains share. */
struct collcomm_user {
	kuid_t id;
	unsigned int ndomains; /* under domains_lock, as is @link */
	struct list_head link;
	atomic_t njobs;
};

struct collcomm_domain {
	struct kref ref;
	struct hlist_node hashed; /* under domains_lock */
	u64 key[2];
	struct collcomm_user *user;
	struct file *memory;
	struct xarray windows; /* by handle >> PAGE_SHIFT */
	atomic64_t next_handle;
	struct mutex lock; /* guards the seats' mappings */
	spinlock_t status_lock; /* guards writes to the status, and @present */
	struct collcomm_domain_status *status;
	unsigned int present;
	unsigned int nseats;
	struct collcomm_seat seats[];
};

/* A doorbell whose page is held, so that it can be read and rung without sleeping. */
struct collcomm_bell {
	struct page *page;
	unsigned int offset;
};

struct collcomm_watch {
	struct collcomm_bell bell;
	u32 target;
	u32 departures;
};

struct collcomm_counters {
	atomic64_t pinned_bytes;
	atomic64_t windows;
	atomic64_t engine_bytes;
	atomic64_t cpu_bytes;
	atomic64_t ioctls;
	atomic64_t waits;
	atomic64_t wakes;
};

struct collcomm_member {
	struct kref ref;
	struct mm_struct *mm;
	struct mmu_notifier mm_notifier;
	struct work_struct cleanup;
	kuid_t user;
	struct inode *inode; /* gives the file an address space of its own */
	struct page *dummy; /* what its mappings of revoked windows show */
	struct collcomm_counters counters;

	/* Set once, under domains_lock. @domain comes last: see collcomm_member_domain(). */
	struct collcomm_domain *domain;
	unsigned int seat;
	struct collcomm_queue *queues; /* [peer][context] */

	struct xarray handles; /* of its windows, by mark */
	u8 *marks;
	atomic_t nrevoked; /* its windows that are revoked, but still pinned */
	wait_queue_head_t drainers; /* woken when that or @njobs falls */

	spinlock_t lock; /* guards the rest, and what the queues hold */
	bool has_left;
	struct collcomm_watch armed;
	struct list_head jobs;
	unsigned int njobs;
	struct delayed_work watchdog;
};

struct collcomm_window {
	struct kref ref;
	u64 handle;
	u32 rights;
	u32 flags;
	unsigned long address;
	u64 length;
	unsigned long npages;
	struct pid *process; /* that registered it */
	kuid_t user; /* whose that process was then */

	/* These are valid while the pins are held. */
	refcount_t pins;
	struct collcomm_member *owner;
	u32 mark;
	struct page **pages;
	struct completion unpinned;

	struct mutex fault_lock; /* a fault may use @pages under it, until @revoked */
	bool revoked;

	spinlock_t mark_lock; /* makes clearing the mark atomic with the notifier's sequence */
	struct mmu_interval_notifier notifier;
};

/* An ioctl's argument, copied in. */
struct collcomm_call {
	struct collcomm_member *member;
	struct collcomm_domain *domain;
	void __user *user;
	size_t size; /* as much as both sides know */
	union {
		struct collcomm_query query;
		struct collcomm_create create;
		struct collcomm_join join;
		struct collcomm_register registration;
		struct collcomm_deregister deregister;
		struct collcomm_verify verify;
		struct collcomm_await await;
		struct collcomm_wake wake;
		struct collcomm_copy copy;
		struct collcomm_access access;
		struct collcomm_drain drain;
	} args;
};

static inline struct collcomm_domain *collcomm_member_domain(struct collcomm_member *member)
{
	/* Pairs with the release in take_seat(). */
	return smp_load_acquire(&member->domain);
}

/* The caller holds the window's pins. */
static inline bool collcomm_window_is_marked(const struct collcomm_window *window)
{
	return READ_ONCE(window->owner->marks[window->mark]);
}

/* device.c */
extern struct workqueue_struct *collcomm_wq;
int collcomm_call_from_kernel(struct collcomm_call *call, struct collcomm_member *member,
			      unsigned int command, const void *payload, size_t room);
int collcomm_respond(const struct collcomm_call *call);

/* member.c */
int collcomm_member_open(struct inode *inode, struct file *file);
int collcomm_member_release(struct inode *inode, struct file *file);
void collcomm_member_show(struct seq_file *out, struct file *file);
void collcomm_member_put(struct collcomm_member *member);

/* domain.c */
int collcomm_domain_create(struct collcomm_call *call);
int collcomm_domain_join(struct collcomm_call *call);
void collcomm_domain_leave(struct collcomm_domain *domain, unsigned int seat);
void collcomm_domain_put(struct collcomm_domain *domain);

/* window.c */
u64 collcomm_pin_limit(void);
int collcomm_window_register(struct collcomm_call *call);
int collcomm_window_deregister(struct collcomm_call *call);
int collcomm_window_verify(struct collcomm_call *call);
void collcomm_window_revoke_all(struct collcomm_member *member);
struct collcomm_window *collcomm_window_hold(struct collcomm_member *member, u64 handle,
					     u32 rights);
void collcomm_window_unhold(struct collcomm_window *window);
void collcomm_window_put(struct collcomm_window *window);
struct page *collcomm_window_follow(const struct collcomm_window *window, unsigned long index,
				    bool write);

/* access.c */
int collcomm_access_read(struct collcomm_call *call);
int collcomm_access_write(struct collcomm_call *call);

/* mmap.c */
int collcomm_mmap(struct file *file, struct vm_area_struct *vma);
void collcomm_mmap_revoke(struct collcomm_domain *domain, struct collcomm_window *window);
void collcomm_mmap_forget(struct collcomm_domain *domain, unsigned int seat);

/* doorbell.c */
int collcomm_bell_get(struct collcomm_bell *bell, struct collcomm_domain *domain, u32 offset);
void collcomm_bell_put(struct collcomm_bell *bell);
void collcomm_bell_ring(struct collcomm_bell *bell, struct collcomm_seat *waiter);
int collcomm_doorbell_wait(struct collcomm_call *call);
int collcomm_doorbell_arm(struct collcomm_call *call);
int collcomm_doorbell_wake(struct collcomm_call *call);
__poll_t collcomm_doorbell_poll(struct file *file, poll_table *table);

/* copy.c */
struct collcomm_queue *collcomm_queues_alloc(unsigned int nseats);
int collcomm_copy_ioctl(struct collcomm_call *call);
int collcomm_copy_drain(struct collcomm_call *call);
void collcomm_copy_cancel_all(struct collcomm_member *member);
void collcomm_copy_watchdog(struct work_struct *work);

/* engine.c */
void collcomm_engines_get(void);
void collcomm_engines_put(void);
unsigned int collcomm_engines_count(void);
void collcomm_engines_exit(void);

/* uring.c */
int collcomm_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags);

#endif
