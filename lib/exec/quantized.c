// SPDX-License-Identifier: MIT
/*
 * Only int8 goes through the plan. Each rank posts its scales on a notice board, where the ranks
 * that fold read them. It alternates between two: it can finish a run only after every peer has
 * begun it, and so is done with the board before.
 */
#include "exec/collective.h"
#include "reduce/fpmode.h"

/* A wider tensor goes in bands of columns, a row at a time. */
#define BAND_CHANNELS 16384

_Static_assert(sizeof(struct cc_scales) + (BAND_CHANNELS + CC_SCALE_OVERRUN) * sizeof(float) <=
		       CC_NOTICE_BYTES,
	       "a band's scales must fit a notice board");

static struct cc_scales *notice_board(const struct cc_engine *engine, size_t rank)
{
	return (struct cc_scales *)(engine->transport.notices +
				    (2 * rank + engine->notice) * CC_NOTICE_BYTES);
}

static void post_scales(struct cc_engine *engine, const struct collcomm_quant *quant, size_t first,
			const struct cc_call *band)
{
	unsigned long mode = cc_fp_enter();

	engine->notice ^= 1;
	cc_scales_fill(engine->kernels, notice_board(engine, engine->transport.rank),
		       (const char *)quant->scale + (first << band->shift[CC_OUT]), quant->offset,
		       band->period, band->count, quant->dtype);
	cc_fp_leave(mode);
	for (unsigned int rank = 0; rank < engine->transport.nranks; rank++)
		engine->scales[rank] = notice_board(engine, rank);
}

bool cc_next_band(struct cc_engine *engine, const struct cc_call *call, struct cc_band *at,
		  struct cc_call *band)
{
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
	if (!at->row)
		post_scales(engine, call->quant, at->column, band);
	start = at->row + at->column;
	band->buffer[CC_IN] += start;
	band->buffer[CC_OUT] += start << call->shift[CC_OUT];
	at->row += nbands > 1 ? channels : call->count;
	return true;
}
