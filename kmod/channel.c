// SPDX-License-Identifier: GPL-2.0
/* The pieces that a channel holds: submitting them, getting them back, and stopping the engine. */
#include <linux/dma-mapping.h>

#include "job.h"

#define WATCHDOG_PERIOD msecs_to_jiffies(50)
/* How long to leave a driver alone after it has failed to stop its engine. */
#define STOP_RETRY_PERIOD HZ

static void track_piece(struct collcomm_channel *channel, struct collcomm_piece *piece)
{
	spin_lock_irq(&channel->lock);
	if (!channel->busy)
		WRITE_ONCE(channel->last_progress, jiffies);
	list_add_tail(&piece->link, &channel->pieces);
	WRITE_ONCE(channel->busy, channel->busy + 1);
	spin_unlock_irq(&channel->lock);
}

static void untrack_piece(struct collcomm_channel *channel, struct collcomm_piece *piece)
{
	lockdep_assert_held(&channel->lock);
	list_del(&piece->link);
	WRITE_ONCE(channel->busy, channel->busy - 1);
}

static void piece_callback(void *param, const struct dmaengine_result *result)
{
	struct collcomm_piece *piece = param;
	struct collcomm_channel *channel = piece->channel;
	unsigned long flags;

	spin_lock_irqsave(&channel->lock, flags);
	untrack_piece(channel, piece);
	WRITE_ONCE(channel->last_progress, jiffies);
	/*
	 * Some drivers call back for the descriptors that they terminate, as if those were done.
	 * Only the end of the termination tells that the engine has let go of them.
	 */
	if (channel->stopping) {
		list_add_tail(&piece->link, &channel->stopped);
		spin_unlock_irqrestore(&channel->lock, flags);
		return;
	}
	spin_unlock_irqrestore(&channel->lock, flags);
	if (result && result->result != DMA_TRANS_NOERROR)
		piece->outcome = COLLCOMM_PIECE_FAILED;
	else
		piece->outcome = COLLCOMM_PIECE_DONE;
	collcomm_piece_return(piece);
}

static int issue_piece(struct collcomm_channel *channel, struct collcomm_piece *piece)
{
	struct dma_async_tx_descriptor *descriptor;

	descriptor = dmaengine_prep_dma_memcpy(channel->chan, piece->destination, piece->source,
					       piece->length, DMA_PREP_INTERRUPT | DMA_CTRL_ACK);
	if (!descriptor)
		return -EBUSY;
	descriptor->callback_result = piece_callback;
	descriptor->callback_param = piece;
	if (dma_submit_error(dmaengine_submit(descriptor)))
		return -EIO;
	dma_async_issue_pending(channel->chan);
	return 0;
}

/* On success the piece comes back through collcomm_piece_return(). */
int collcomm_channel_submit(struct collcomm_piece *piece)
{
	struct collcomm_channel *channel = piece->channel;
	int err;

	if (!down_read_trylock(&channel->stop_lock))
		return -EBUSY;
	track_piece(channel, piece);
	err = issue_piece(channel, piece);
	if (err) {
		spin_lock_irq(&channel->lock);
		untrack_piece(channel, piece);
		spin_unlock_irq(&channel->lock);
	}
	up_read(&channel->stop_lock);
	if (!err && channel->can_stop)
		queue_delayed_work(system_unbound_wq, &channel->watchdog, WATCHDOG_PERIOD);
	return err;
}

/* Terminating drops all of the channel's descriptors, so the pieces of every job go back. */
static int stop_engine(struct collcomm_channel *channel)
{
	struct collcomm_piece *piece, *next;
	LIST_HEAD(stopped);
	int err;

	down_write(&channel->stop_lock);
	spin_lock_irq(&channel->lock);
	channel->stopping = true;
	spin_unlock_irq(&channel->lock);

	err = dmaengine_terminate_sync(channel->chan);

	spin_lock_irq(&channel->lock);
	channel->stopping = false;
	list_splice_init(&channel->stopped, &stopped);
	if (!err) {
		list_splice_init(&channel->pieces, &stopped);
		WRITE_ONCE(channel->busy, 0);
	}
	spin_unlock_irq(&channel->lock);
	up_write(&channel->stop_lock);

	list_for_each_entry_safe(piece, next, &stopped, link) {
		piece->outcome = COLLCOMM_PIECE_STOPPED;
		collcomm_piece_return(piece);
	}
	return err;
}

static bool holds_abandoned_piece(struct collcomm_channel *channel)
{
	struct collcomm_piece *piece;
	bool found = false;

	spin_lock_irq(&channel->lock);
	list_for_each_entry(piece, &channel->pieces, link)
		found |= collcomm_job_is_abandoned(piece->job);
	spin_unlock_irq(&channel->lock);
	return found;
}

/* This polls, so that a working engine can return an abandoned piece without being stopped. */
static void watch_channel(struct work_struct *work)
{
	struct collcomm_channel *channel =
		container_of(work, struct collcomm_channel, watchdog.work);
	int err = holds_abandoned_piece(channel) ? stop_engine(channel) : 0;

	if (err)
		dev_warn_ratelimited(channel->dev,
				     "collcomm: %s did not stop (%pe), so its pages stay pinned\n",
				     dma_chan_name(channel->chan), ERR_PTR(err));
	if (READ_ONCE(channel->busy))
		queue_delayed_work(system_unbound_wq, &channel->watchdog,
				   err ? STOP_RETRY_PERIOD : WATCHDOG_PERIOD);
}

void collcomm_channel_init(struct collcomm_channel *channel, struct dma_chan *chan, bool can_stop)
{
	struct device *dev = dmaengine_get_dma_device(chan);

	*channel = (struct collcomm_channel){
		.chan = chan,
		.dev = dev,
		.node = dev_to_node(dev),
		.alignment = BIT(chan->device->copy_align),
		.max_length = min_t(size_t, dma_get_max_seg_size(dev), dma_max_mapping_size(dev)),
		.boundary_mask = dma_get_seg_boundary(dev),
		.can_stop = can_stop,
	};
	init_rwsem(&channel->stop_lock);
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->pieces);
	INIT_LIST_HEAD(&channel->stopped);
	INIT_DELAYED_WORK(&channel->watchdog, watch_channel);
}

/* A piece keeps its member, and a member the channels, so the channel holds no piece now. */
void collcomm_channel_release(struct collcomm_channel *channel)
{
	cancel_delayed_work_sync(&channel->watchdog);
	/* Terminating would leave some drivers' channels dead for their next user. */
	if (channel->can_stop)
		dmaengine_terminate_sync(channel->chan);
	dma_release_channel(channel->chan);
}
