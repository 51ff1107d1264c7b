// SPDX-License-Identifier: GPL-2.0
/* The DMA channels. They are taken when the device is first opened, and given back after use. */
#include <linux/dma-map-ops.h>
#include <linux/dma-mapping.h>
#include <linux/moduleparam.h>
#include <linux/topology.h>

#include "job.h"

#define MAX_CHANNELS 128
/* Also the most that a stuck channel can keep pinned: this many pieces' windows. */
#define MAX_CHANNEL_DEPTH 256

static unsigned int channels_per_node = 8;
module_param(channels_per_node, uint, 0644);
MODULE_PARM_DESC(channels_per_node, "DMA channels to take on each NUMA node; 0: none (default 8)");

static unsigned int stall_ms = 2000;
module_param(stall_ms, uint, 0644);
MODULE_PARM_DESC(stall_ms,
		 "Avoid a busy channel that returns nothing for this long (default 2000)");

static DEFINE_MUTEX(engines_lock); /* guards @users, and the channels while that is 0 */
static unsigned int users;
static unsigned int nchannels;
static struct collcomm_channel channels[MAX_CHANNELS];

/*
 * A window shares its first and last cache lines with its owner's other data, which a device that
 * is not coherent would lose.
 */
static bool is_wanted(struct dma_chan *chan, void *unused)
{
	struct device *dev = dmaengine_get_dma_device(chan);
	unsigned int i, on_node = 0;

	for (i = 0; i < nchannels; i++)
		on_node += channels[i].node == dev_to_node(dev);
	return on_node < READ_ONCE(channels_per_node) && dev_is_dma_coherent(dev) &&
	       chan->device->copy_align <= PAGE_SHIFT;
}

static void describe_channel(struct collcomm_channel *channel, struct dma_chan *chan)
{
	struct device *dev = dmaengine_get_dma_device(chan);

	*channel = (struct collcomm_channel){
		.chan = chan,
		.dev = dev,
		.node = dev_to_node(dev),
		.alignment = BIT(chan->device->copy_align),
		.max_length = min_t(size_t, dma_get_max_seg_size(dev), dma_max_mapping_size(dev)),
		.boundary_mask = dma_get_seg_boundary(dev),
	};
}

static void take_channels(void)
{
	dma_cap_mask_t mask;

	lockdep_assert_held(&engines_lock);
	dma_cap_zero(mask);
	dma_cap_set(DMA_MEMCPY, mask);
	while (nchannels < MAX_CHANNELS) {
		struct dma_chan *chan = dma_request_channel(mask, is_wanted, NULL);

		if (!chan)
			break;
		describe_channel(&channels[nchannels++], chan);
	}
}

void collcomm_engines_get(void)
{
	mutex_lock(&engines_lock);
	if (!users++)
		take_channels();
	mutex_unlock(&engines_lock);
}

void collcomm_engines_put(void)
{
	mutex_lock(&engines_lock);
	users--;
	while (!users && nchannels)
		dma_release_channel(channels[--nchannels].chan);
	mutex_unlock(&engines_lock);
}

unsigned int collcomm_engines_count(void)
{
	return nchannels;
}

static bool is_usable(const struct collcomm_channel *channel, unsigned int busy)
{
	unsigned long patience = msecs_to_jiffies(READ_ONCE(stall_ms));

	return !busy || (busy < MAX_CHANNEL_DEPTH &&
			 time_before(jiffies, READ_ONCE(channel->last_progress) + patience));
}

/* The least busy of the working channels nearest to @node, or NULL. Equal ones take turns. */
struct collcomm_channel *collcomm_channel_pick(int node)
{
	unsigned int i, first, best_cost = UINT_MAX;
	struct collcomm_channel *best = NULL;
	static atomic_t turn;

	if (!nchannels)
		return NULL;
	first = (unsigned int)atomic_inc_return_relaxed(&turn) % nchannels;
	for (i = 0; i < nchannels; i++) {
		struct collcomm_channel *channel = &channels[(first + i) % nchannels];
		unsigned int busy = atomic_read(&channel->busy);
		int distance = channel->node == NUMA_NO_NODE ? LOCAL_DISTANCE :
							       node_distance(node, channel->node);
		unsigned int cost = distance * MAX_CHANNEL_DEPTH + busy;

		if (cost < best_cost && is_usable(channel, busy)) {
			best = channel;
			best_cost = cost;
		}
	}
	return best;
}

void collcomm_channel_begin(struct collcomm_channel *channel)
{
	if (!atomic_read(&channel->busy))
		WRITE_ONCE(channel->last_progress, jiffies);
	atomic_inc(&channel->busy);
}

void collcomm_channel_end(struct collcomm_channel *channel, bool progressed)
{
	if (progressed)
		WRITE_ONCE(channel->last_progress, jiffies);
	atomic_dec(&channel->busy);
}
