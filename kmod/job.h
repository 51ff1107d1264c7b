/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A job is one copy on its way. It is reported once, which completes its command, and retired once,
 * when nothing can touch its windows any more. It is reported first only if it was given up.
 */
#ifndef COLLCOMM_JOB_H
#define COLLCOMM_JOB_H

#include <linux/dmaengine.h>

#include "internal.h"

/* One side of a copy. @position counts from the start of the window's first page. */
struct collcomm_cursor {
	struct collcomm_window *window;
	u64 position;
};

struct collcomm_job {
	struct kref ref; /* the caller's, the queue's, and one while @work is pending */
	struct collcomm_member *member;
	struct collcomm_queue *queue;
	struct collcomm_copy args;
	struct collcomm_bell bell;
	unsigned long deadline;

	/* The caller's. Both are called under the member's lock, and only until it is reported. */
	void (*report)(struct collcomm_job *job);
	bool (*is_orphan)(struct collcomm_job *job); /* may be NULL */
	union {
		struct completion done;
		struct {
			struct io_uring_cmd *cmd;
			struct task_struct *task;
			bool task_was_leaving;
		};
	};

	/* Under the member's lock. */
	struct list_head in_queue;
	struct list_head in_member;
	bool reported;
	int result;

	/* Only @work uses these, and it never runs twice at once. */
	struct work_struct work;
	struct collcomm_cursor source;
	struct collcomm_cursor destination;
	u64 left;
	unsigned int in_flight;
	int error;
	bool retired;

	spinlock_t pieces_lock; /* guards the list, and is taken by engines' callbacks */
	struct list_head returned_pieces;
};

struct collcomm_channel {
	struct dma_chan *chan;
	struct device *dev;
	int node;
	size_t alignment;
	size_t max_length;
	unsigned long boundary_mask;
	atomic_t busy; /* pieces that it has not returned */
	unsigned long last_progress;
};

/* copy.c */
struct collcomm_job *collcomm_job_create(struct collcomm_call *call,
					 void (*report)(struct collcomm_job *job));
void collcomm_job_start(struct collcomm_job *job);
void collcomm_copy_refused(const struct collcomm_call *call);
void collcomm_job_kick(struct collcomm_job *job);
void collcomm_job_put(struct collcomm_job *job);

/* transfer.c */
bool collcomm_transfer_advance(struct collcomm_job *job);

/* engine.c */
struct collcomm_channel *collcomm_channel_pick(int node);
void collcomm_channel_begin(struct collcomm_channel *channel);
void collcomm_channel_end(struct collcomm_channel *channel, bool progressed);

#endif
