// SPDX-License-Identifier: MIT
/* Each element is folded by one thread, just as it would be alone, so no bit depends on them. */
#include "base/clock.h"
#include "comm/lending.h"

/* Nothing wakes a sleeper for its idle hook, whose work may come in many small steps. */
#define IDLE_NAP (200 * CC_USEC)
#define IDLE_CALLS_A_NAP 16

/* Elements. No two threads then share a line that lies evenly, or part of a vector. */
#define SHARE_UNIT 256

struct shared_fold {
	cc_fold_fn kernel;
	const struct cc_fold *whole;
	const uint8_t *shift;
	size_t share; /* elements */
};

static void fold_share(int index, void *data)
{
	const struct shared_fold *shared = data;
	struct cc_fold fold = *shared->whole;
	size_t first = index * shared->share;
	const void *sources[CC_MAX_RANKS];
	void *destinations[2 * CC_MAX_RANKS];

	for (unsigned int i = 0; i < fold.nsrc; i++)
		sources[i] = (const char *)fold.src[i] + (first << shared->shift[CC_IN]);
	for (unsigned int i = 0; i < fold.ndst; i++)
		destinations[i] = (char *)fold.dst[i] + (first << shared->shift[CC_OUT]);
	fold.src = sources;
	fold.dst = destinations;
	fold.count = min_size(shared->share, fold.count - first);
	fold.phase = fold.period ? (fold.phase + first) % fold.period : 0;
	cc_fold_in_default_mode(shared->kernel, &fold);
}

/* Narrow input at the end of a destination is safe only if one thread goes from the front. */
static bool overwrites_input(const struct cc_fold *fold, const uint8_t shift[2])
{
	for (unsigned int i = 0; shift[CC_IN] != shift[CC_OUT] && i < fold->ndst; i++)
		for (unsigned int j = 0; j < fold->nsrc; j++)
			if (cc_overlap(fold->dst[i], fold->count << shift[CC_OUT], fold->src[j],
				       fold->count << shift[CC_IN]))
				return true;
	return false;
}

void cc_share_fold(struct cc_comm *comm, cc_fold_fn kernel, const struct cc_fold *fold,
		   const uint8_t shift[2])
{
	size_t most =
		min_size(comm->lent.nthreads, (fold->count << shift[CC_OUT]) / CC_LEAST_SHARE);
	struct shared_fold shared = { kernel, fold, shift,
				      align_up(div_round_up(fold->count, most), SHARE_UNIT) };

	if (overwrites_input(fold, shift)) {
		cc_fold_in_default_mode(kernel, fold);
		return;
	}
	cc_in_callback = true;
	comm->lent.parallel_for(div_round_up(fold->count, shared.share), fold_share, &shared,
				comm->lent.parallel_arg);
	cc_in_callback = false;
}

void cc_run_idle_hook(const struct cc_comm *comm)
{
	cc_in_callback = true;
	comm->lent.idle(comm->lent.idle_arg);
	cc_in_callback = false;
}

uint64_t cc_use_idle_time(const struct cc_comm *comm, uint64_t ns)
{
	if (!cc_has_idle_hook(comm))
		return ns;
	for (int calls = 0; calls < IDLE_CALLS_A_NAP; calls++)
		cc_run_idle_hook(comm);
	return min_size(ns, IDLE_NAP);
}
