// SPDX-License-Identifier: MIT
/*
 * Only int8 goes through the plan. Each rank posts its scales on a notice board, where the ranks
 * that fold read them. It alternates between two: it can finish a run only after every peer has
 * begun it, and so is done with the board before. Across hosts the ranks gather all scales first.
 */
#include "collective/collective.h"
#include "collective/task.h"
#include "collective/wide.h"
#include "reduce/fpmode.h"

/* A wider tensor goes in bands of columns, a row at a time. */
#define BAND_CHANNELS 16384

_Static_assert(sizeof(struct cc_scales) + (BAND_CHANNELS + CC_SCALE_OVERRUN) * sizeof(float) <=
		       CC_NOTICE_BYTES,
	       "a band's scales must fit a notice board");

static struct cc_scales *notice_board(const struct cc_comm *comm, size_t rank)
{
	return (struct cc_scales *)(comm->transport.notices +
				    (2 * rank + comm->notice) * CC_NOTICE_BYTES);
}

bool cc_post_scales(struct cc_progress *progress)
{
	const struct collcomm_quant *quant = progress->call->quant;
	const struct cc_call *band = &progress->band;
	struct cc_comm *comm = progress->run.comm;
	size_t me = comm->transport.rank, n = comm->transport.nranks;
	size_t bytes = align_up(sizeof(struct cc_scales) +
					(band->period + CC_SCALE_OVERRUN) * sizeof(float),
				CC_LINE);
	char *tables = comm->transport.net ? cc_wide_room(comm, n * bytes) : NULL;
	unsigned long mode;

	if (comm->transport.net && !tables)
		return false;
	comm->notice ^= 1;
	for (size_t rank = 0; rank < n; rank++)
		comm->scales[rank] = tables ? (void *)(tables + rank * bytes) :
					      notice_board(comm, rank);
	mode = cc_fp_enter();
	cc_scales_fill(comm->kernels, (struct cc_scales *)comm->scales[me],
		       (const char *)quant->scale + (progress->at.column << band->shift[CC_OUT]),
		       quant->offset, band->period, band->count, quant->dtype);
	cc_fp_leave(mode);
	if (tables)
		cc_start_aside(&progress->run, &band->signature, CC_PATTERN_ALLGATHER,
			       comm->scales[me], tables, bytes);
	return true;
}

/* Not by value, which would depend on the caller's floating-point mode. */
static bool same_bits(const void *a, const void *b, size_t floats)
{
	return !memcmp(a, b, floats * sizeof(float));
}

/* Equal tables are the usual case, and one fits the first-level cache where several do not. */
void cc_merge_scales(struct cc_comm *comm, const struct cc_call *band)
{
	const struct cc_scales *own = comm->scales[comm->transport.rank];
	size_t count = min_size(band->count, band->period + CC_SCALE_OVERRUN);

	for (unsigned int rank = 0; rank < comm->transport.nranks; rank++) {
		struct cc_likeness *known = &comm->extras[rank].scales[comm->notice];
		const struct cc_scales *theirs = comm->scales[rank];
		uint64_t versions = own->version + theirs->version;

		if (theirs == own)
			continue;
		if (known->versions != versions || known->count != count)
			*known = (struct cc_likeness){
				versions, count,
				same_bits(&own->offset, &theirs->offset, 1) &&
					same_bits(own->scale, theirs->scale, count)
			};
		if (known->equal)
			comm->scales[rank] = own;
	}
}

bool cc_next_band(struct cc_progress *progress)
{
	const struct cc_call *call = progress->call;
	struct cc_call *band = &progress->band;
	struct cc_band *at = &progress->at;
	size_t channels = call->quant->channels, nbands = div_round_up(channels, BAND_CHANNELS);
	size_t width = div_round_up(channels, nbands), start;

	if (at->row >= call->count) {
		at->row = 0;
		at->column += width;
	}
	if (at->column >= channels)
		return false;
	*band = *call;
	band->period = min_size(width, channels - at->column);
	/* A row of a band is too short to be worth pinning. */
	if (nbands > 1) {
		band->count = band->period;
		band->may_lend = false;
	}
	progress->new_scales = !at->row;
	start = at->row + at->column;
	band->buffer[CC_IN] += start;
	band->buffer[CC_OUT] += start << call->shift[CC_OUT];
	at->row += nbands > 1 ? channels : call->count;
	return true;
}
