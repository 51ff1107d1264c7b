// SPDX-License-Identifier: GPL-2.0
/* Moves a job's bytes: in pieces by DMA engines, and what they cannot take by the CPU. */
#include <linux/dma-mapping.h>
#include <linux/highmem.h>
#include <linux/slab.h>

#include "channel.h"
#include "engine.h"
#include "job.h"
#include "trace.h"
#include "transfer.h"

/* Small enough that a large copy spreads over the channels. */
#define MAX_PIECE SZ_256K
#define MAX_PIECES_IN_FLIGHT 16
/* The CPU copies about this much before other jobs get a turn. */
#define CPU_TURN SZ_1M
/* Neighbouring pieces may share a cache line, so they are synchronized apart from their mapping. */
#define MAP_ATTRS (DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN)

/* A piece, and where in its job it belongs. */
struct job_piece {
	struct collcomm_piece piece;
	struct collcomm_job *job;
	struct collcomm_cursor from;
	struct collcomm_cursor to;
};

static struct page *cursor_page(const struct collcomm_cursor *cursor)
{
	return cursor->window->pages[cursor->position >> PAGE_SHIFT];
}

static size_t cursor_offset(const struct collcomm_cursor *cursor)
{
	return offset_in_page(cursor->position);
}

/* How many of the next @most bytes, which are in the window, are physically contiguous. */
static size_t contiguous(const struct collcomm_cursor *cursor, size_t most)
{
	struct page **pages = &cursor->window->pages[cursor->position >> PAGE_SHIFT];
	size_t length = PAGE_SIZE - cursor_offset(cursor);

	for (; length < most && page_to_pfn(pages[1]) == page_to_pfn(pages[0]) + 1; pages++)
		length += PAGE_SIZE;
	return min(length, most);
}

static void move_on(struct collcomm_job *job, size_t length)
{
	job->source.position += length;
	job->destination.position += length;
	job->left -= length;
}

static void copy_by_cpu(struct collcomm_job *job, struct collcomm_cursor from,
			struct collcomm_cursor to, size_t length)
{
	trace_collcomm_piece(job->member, NULL, length);
	atomic64_add(length, &job->member->counters.cpu_bytes);
	while (length) {
		size_t part =
			min(length, PAGE_SIZE - max(cursor_offset(&from), cursor_offset(&to)));
		void *source = kmap_local_page(cursor_page(&from));
		void *destination = kmap_local_page(cursor_page(&to));

		/* Two windows can have the same page. */
		memmove(destination + cursor_offset(&to), source + cursor_offset(&from), part);
		kunmap_local(destination);
		kunmap_local(source);
		flush_dcache_page(cursor_page(&to));
		from.position += part;
		to.position += part;
		length -= part;
	}
	cond_resched();
}

static size_t within_boundary(const struct collcomm_channel *channel, u64 address, size_t length)
{
	return min_t(u64, length - 1, channel->boundary_mask - (address & channel->boundary_mask)) +
	       1;
}

static size_t side_limit(const struct collcomm_channel *channel,
			 const struct collcomm_cursor *cursor, size_t most)
{
	return within_boundary(channel, page_to_phys(cursor_page(cursor)) + cursor_offset(cursor),
			       contiguous(cursor, most));
}

/* How many of the next bytes the channel can take, or else, in @for_cpu, how many it cannot. */
static size_t piece_length(const struct collcomm_job *job, const struct collcomm_channel *channel,
			   size_t *for_cpu)
{
	size_t length = min_t(u64, job->left, MAX_PIECE), mask = channel->alignment - 1;
	size_t skew = job->destination.position & mask;

	*for_cpu = length;
	if ((job->source.position & mask) != skew)
		return 0;
	if (skew) {
		*for_cpu = min(length, channel->alignment - skew);
		return 0;
	}
	length = side_limit(channel, &job->source, min(length, channel->max_length));
	return side_limit(channel, &job->destination, length) & ~mask;
}

static int map_side(struct collcomm_piece *piece, const struct collcomm_cursor *cursor,
		    dma_addr_t *address, enum dma_data_direction direction)
{
	struct device *dev = piece->channel->dev;

	*address = dma_map_page_attrs(dev, cursor_page(cursor), cursor_offset(cursor),
				      piece->length, direction, MAP_ATTRS);
	if (dma_mapping_error(dev, *address))
		return -ENOMEM;
	/* Behind an IOMMU the device's addresses are not those that the piece was cut by. */
	if (within_boundary(piece->channel, *address, piece->length) != piece->length ||
	    !IS_ALIGNED(*address, piece->channel->alignment)) {
		dma_unmap_page_attrs(dev, *address, piece->length, direction, MAP_ATTRS);
		return -ERANGE;
	}
	dma_sync_single_for_device(dev, *address, piece->length, direction);
	return 0;
}

static void unmap_source(struct collcomm_piece *piece)
{
	dma_unmap_page_attrs(piece->channel->dev, piece->source, piece->length, DMA_TO_DEVICE,
			     MAP_ATTRS);
}

static void unmap_destination(struct collcomm_piece *piece)
{
	dma_unmap_page_attrs(piece->channel->dev, piece->destination, piece->length,
			     DMA_FROM_DEVICE, MAP_ATTRS);
}

static bool piece_is_abandoned(const struct collcomm_piece *piece)
{
	return collcomm_job_is_abandoned(container_of(piece, struct job_piece, piece)->job);
}

static void piece_returned(struct collcomm_piece *piece)
{
	struct collcomm_job *job = container_of(piece, struct job_piece, piece)->job;
	unsigned long flags;

	spin_lock_irqsave(&job->pieces_lock, flags);
	list_add_tail(&piece->link, &job->returned_pieces);
	collcomm_job_kick(job);
	spin_unlock_irqrestore(&job->pieces_lock, flags);
}

static const struct collcomm_piece_ops piece_ops = {
	.is_abandoned = piece_is_abandoned,
	.returned = piece_returned,
};

static int copy_by_engine(struct collcomm_job *job, struct collcomm_channel *channel, size_t length)
{
	struct job_piece *own = kmalloc(sizeof(*own), GFP_KERNEL | __GFP_NOWARN);
	struct collcomm_piece *piece;
	int err;

	if (!own)
		return -ENOMEM;
	*own = (struct job_piece){
		.piece = { .ops = &piece_ops, .channel = channel, .length = length },
		.job = job,
		.from = job->source,
		.to = job->destination,
	};
	piece = &own->piece;
	err = map_side(piece, &job->source, &piece->source, DMA_TO_DEVICE);
	if (err)
		goto err_free;
	err = map_side(piece, &job->destination, &piece->destination, DMA_FROM_DEVICE);
	if (err)
		goto err_source;
	err = collcomm_channel_submit(piece);
	if (err)
		goto err_destination;
	trace_collcomm_piece(job->member, channel->chan, length);
	job->in_flight++;
	move_on(job, length);
	return 0;

err_destination:
	unmap_destination(piece);
err_source:
	unmap_source(piece);
err_free:
	kfree(own);
	return err;
}

static void set_error(struct collcomm_job *job, int err)
{
	if (!job->error)
		WRITE_ONCE(job->error, err);
}

static void settle_piece(struct collcomm_job *job, const struct job_piece *own)
{
	const struct collcomm_piece *piece = &own->piece;

	switch (piece->outcome) {
	case COLLCOMM_PIECE_DONE:
		atomic64_add(piece->length, &job->member->counters.engine_bytes);
		break;
	case COLLCOMM_PIECE_FAILED:
		set_error(job, -EIO);
		break;
	case COLLCOMM_PIECE_STOPPED:
		/* An abandoned job that has no result yet was abandoned for a revoked window. */
		if (collcomm_job_is_abandoned(job))
			set_error(job, -EIDRM);
		else
			copy_by_cpu(job, own->from, own->to, piece->length);
		break;
	}
}

static void collect_pieces(struct collcomm_job *job)
{
	struct job_piece *own, *next;
	LIST_HEAD(returned);

	spin_lock_irq(&job->pieces_lock);
	list_splice_init(&job->returned_pieces, &returned);
	spin_unlock_irq(&job->pieces_lock);
	list_for_each_entry_safe(own, next, &returned, piece.link) {
		struct collcomm_piece *piece = &own->piece;

		dma_sync_single_for_cpu(piece->channel->dev, piece->destination, piece->length,
					DMA_FROM_DEVICE);
		unmap_destination(piece);
		unmap_source(piece);
		settle_piece(job, own);
		job->in_flight--;
		kfree(own);
	}
}

static bool is_stale(const struct collcomm_job *job)
{
	return job->args.flags & COLLCOMM_COPY_CURRENT && job->args.length &&
	       (collcomm_window_is_marked(job->source.window) ||
		collcomm_window_is_marked(job->destination.window));
}

/* This also runs after the last piece has returned, so a mark that rose meanwhile is seen. */
static bool may_go_on(struct collcomm_job *job)
{
	if (job->left && collcomm_job_is_revoked(job))
		set_error(job, -EIDRM);
	if (is_stale(job))
		set_error(job, -ESTALE);
	return job->left && !job->error && !READ_ONCE(job->reported);
}

/* Returns whether the job has ended. If not, it will be kicked. */
bool collcomm_transfer_advance(struct collcomm_job *job)
{
	size_t by_cpu = 0;

	collect_pieces(job);
	while (may_go_on(job)) {
		size_t length = 0, for_cpu = min_t(u64, job->left, MAX_PIECE);
		struct collcomm_channel *channel;

		if (job->in_flight == MAX_PIECES_IN_FLIGHT)
			return false;
		if (by_cpu >= CPU_TURN) {
			collcomm_job_kick(job);
			return false;
		}
		channel = collcomm_channel_pick(page_to_nid(cursor_page(&job->destination)));
		if (channel)
			length = piece_length(job, channel, &for_cpu);
		if (length && !copy_by_engine(job, channel, length))
			continue;
		/* The channel is full. A piece that returns will make room. */
		if (length && job->in_flight)
			return false;
		length = length ?: for_cpu;
		copy_by_cpu(job, job->source, job->destination, length);
		move_on(job, length);
		by_cpu += length;
	}
	return !job->in_flight;
}
