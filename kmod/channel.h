/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_CHANNEL_H
#define COLLCOMM_CHANNEL_H

#include <linux/dmaengine.h>
#include <linux/rwsem.h>
#include <linux/workqueue.h>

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

struct collcomm_piece;

/* Both may be called in an interrupt, or with interrupts off. */
struct collcomm_piece_ops {
	/* Whether nobody wants its bytes any more. */
	bool (*is_abandoned)(const struct collcomm_piece *piece);
	/* The engine has let go of it. */
	void (*returned)(struct collcomm_piece *piece);
};

/* A part of a copy that one descriptor carries. */
struct collcomm_piece {
	struct list_head link; /* the channel's, until it has been returned */
	const struct collcomm_piece_ops *ops;
	struct collcomm_channel *channel;
	dma_addr_t source;
	dma_addr_t destination;
	size_t length;
	enum collcomm_piece_outcome outcome;
};

void collcomm_channel_init(struct collcomm_channel *channel, struct dma_chan *chan, bool can_stop);
void collcomm_channel_release(struct collcomm_channel *channel);
int collcomm_channel_submit(struct collcomm_piece *piece);

#endif
