/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A job is one copy on its way. It is reported once, which completes its command, and retired once,
 * when nothing can touch its windows any more. It is reported first only if it was given up.
 */
#ifndef COLLCOMM_JOB_H
#define COLLCOMM_JOB_H

#include <linux/dmaengine.h>
#include <linux/rwsem.h>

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

	/* Only @work changes these, and it never runs twice at once. */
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
	bool can_stop; /* once its driver has terminated it, it writes nothing more */
	struct delayed_work watchdog; /* runs while it is busy, if it can stop */
	struct rw_semaphore stop_lock; /* read to submit a piece, and written to stop the engine */

	spinlock_t lock; /* guards the rest, and is taken by the engine's callbacks */
	struct list_head pieces; /* that it has not returned */
	unsigned int busy; /* their number */
	unsigned long last_progress;
	bool stopping;
	struct list_head stopped; /* the pieces that it has returned while @stopping */
};

enum collcomm_piece_outcome {
	COLLCOMM_PIECE_DONE,
	COLLCOMM_PIECE_FAILED,
	COLLCOMM_PIECE_STOPPED, /* any part of it may have been copied, and no more will be */
};

/* A part of a job that one descriptor carries. */
struct collcomm_piece {
	struct list_head link; /* in its channel, and then among its job's returned pieces */
	struct collcomm_job *job;
	struct collcomm_channel *channel;
	struct collcomm_cursor from;
	struct collcomm_cursor to;
	dma_addr_t source;
	dma_addr_t destination;
	size_t length;
	enum collcomm_piece_outcome outcome;
};

/* The caller knows that the job still holds its windows. An empty one has none. */
static inline bool collcomm_job_is_revoked(const struct collcomm_job *job)
{
	return job->args.length && (READ_ONCE(job->source.window->revoked) ||
				    READ_ONCE(job->destination.window->revoked));
}

/* Whether nobody wants the rest of its bytes. The same holds. */
static inline bool collcomm_job_is_abandoned(const struct collcomm_job *job)
{
	return READ_ONCE(job->reported) || READ_ONCE(job->error) || collcomm_job_is_revoked(job);
}

/* copy.c */
struct collcomm_job *collcomm_job_create(struct collcomm_call *call,
					 void (*report)(struct collcomm_job *job));
void collcomm_job_start(struct collcomm_job *job);
void collcomm_copy_refused(const struct collcomm_call *call);
void collcomm_job_kick(struct collcomm_job *job);
void collcomm_job_put(struct collcomm_job *job);

/* transfer.c */
bool collcomm_transfer_advance(struct collcomm_job *job);
void collcomm_piece_return(struct collcomm_piece *piece);

/* engine.c */
struct collcomm_channel *collcomm_channel_pick(int node);

/* channel.c */
void collcomm_channel_init(struct collcomm_channel *channel, struct dma_chan *chan, bool can_stop);
void collcomm_channel_release(struct collcomm_channel *channel);
int collcomm_channel_submit(struct collcomm_piece *piece);

#endif
