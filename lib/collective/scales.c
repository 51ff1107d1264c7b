// SPDX-License-Identifier: MIT
/*
 * On one host each rank posts its scales as a notice, where the ranks that fold read them. It
 * alternates between two: it can finish a run only after every peer has begun it, and so is done
 * with the notice before.
 */
#include <string.h>

#include "collective/scales.h"
#include "reduce/fpmode.h"

#define BAND_CHANNELS 16384
/* Across hosts, for all ranks' tables together. */
#define GATHERED_CHANNELS (4 << 20)

_Static_assert(sizeof(struct cc_scales) + (BAND_CHANNELS + CC_SCALE_OVERRUN) * sizeof(float) <=
		       CC_NOTICE_BYTES,
	       "a band's scales must fit a notice");

/* The last comparison of a peer's table with this rank's, for one of the two notices. */
struct likeness {
	uint64_t versions; /* their sum, since both only rise */
	uint32_t count;
	bool equal;
};

bool cc_next_band(const struct cc_executor *executor, const struct cc_call *call,
		  struct cc_band *band)
{
	const struct cc_topology *topology = &executor->topology;
	size_t channels = call->quant->channels, widest = BAND_CHANNELS, nbands, width, start;

	if (topology->hosts.count > 1)
		widest = min_size(widest, GATHERED_CHANNELS / topology->nranks);
	nbands = div_round_up(channels, widest);
	width = div_round_up(channels, nbands);
	if (band->row >= call->count) {
		band->row = 0;
		band->column += width;
	}
	if (band->column >= channels)
		return false;
	band->call = *call;
	band->call.period = min_size(width, channels - band->column);
	/* A row of a band is too short to be worth pinning. */
	if (nbands > 1) {
		band->call.count = band->call.period;
		band->call.may_cache = false;
	}
	band->has_new_scales = !band->row;
	start = band->row + band->column;
	band->call.buffer[CC_IN] += start;
	band->call.buffer[CC_OUT] += start << call->shift[CC_OUT];
	band->row += nbands > 1 ? channels : call->count;
	return true;
}

void *cc_post_scales(struct cc_executor *executor, const struct cc_band *band, size_t *bytes)
{
	const struct cc_call *call = &band->call;
	size_t n = executor->topology.nranks, me = executor->comm->transport.rank;
	bool gathers = executor->topology.hosts.count > 1;
	struct cc_scales **scales = cc_room(executor, CC_ROOM_SCALES,
					    n * (sizeof(void *) + 2 * sizeof(struct likeness)));
	char *tables = NULL;
	unsigned long mode;

	*bytes = align_up(sizeof(struct cc_scales) +
				  (call->period + CC_SCALE_OVERRUN) * sizeof(float),
			  CC_LINE);
	if (scales && gathers)
		tables = cc_room(executor, CC_ROOM_ASIDE, n * *bytes);
	if (!scales || (gathers && !tables))
		return NULL;
	executor->notice ^= 1;
	for (size_t rank = 0; rank < n; rank++)
		scales[rank] = gathers ? (void *)(tables + rank * *bytes) :
					 cc_notice_at(&executor->slots, rank, executor->notice);
	mode = cc_fp_enter();
	cc_scales_fill(executor->comm->kernels, scales[me],
		       (const char *)call->quant->scale + (band->column << call->shift[CC_OUT]),
		       call->quant->offset, call->period, call->count, call->quant->dtype);
	cc_fp_leave(mode);
	return scales[me];
}

/* Not by value, which would depend on the caller's floating-point mode. */
static bool same_bits(const void *a, const void *b, size_t floats)
{
	return !memcmp(a, b, floats * sizeof(float));
}

/* Equal tables are the usual case, and one fits the first-level cache where several do not. */
void cc_merge_scales(struct cc_executor *executor, const struct cc_call *band)
{
	const struct cc_scales **scales = cc_scales_of(executor);
	const struct cc_scales *own = scales[executor->comm->transport.rank];
	size_t count = min_size(band->count, band->period + CC_SCALE_OVERRUN);
	size_t n = executor->topology.nranks;
	struct likeness *known = (struct likeness *)(scales + n) + executor->notice * n;

	/* Gathered tables share their memory with other data, so their versions prove nothing. */
	for (size_t rank = 0; executor->topology.hosts.count == 1 && rank < n; rank++, known++) {
		const struct cc_scales *theirs = scales[rank];
		uint64_t versions = own->version + theirs->version;

		if (theirs == own)
			continue;
		if (known->versions != versions || known->count != count)
			*known = (struct likeness){ versions, count,
						    same_bits(&own->offset, &theirs->offset, 1) &&
							    same_bits(own->scale, theirs->scale,
								      count) };
		if (known->equal)
			scales[rank] = own;
	}
}
