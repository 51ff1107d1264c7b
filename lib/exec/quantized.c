// SPDX-License-Identifier: MIT
/*
 * Only int8 goes through the plan. Each rank posts its scales on a notice board, where the ranks
 * that fold read them. It alternates between two: it can finish a run only after every peer has
 * begun it, and so is done with the board before.
 */
#include "exec/failure.h"
#include "exec/task.h"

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
			const struct cc_reduction *band)
{
	unsigned long mode = cc_fp_enter();

	engine->notice ^= 1;
	cc_scales_fill(engine->kernels, notice_board(engine, engine->transport.rank),
		       (const char *)quant->scale + (first << band->output_shift), quant->offset,
		       band->period, band->count, quant->dtype);
	cc_fp_leave(mode);
	for (unsigned int rank = 0; rank < engine->transport.nranks; rank++)
		engine->scales[rank] = notice_board(engine, rank);
}

static int execute_bands(struct cc_engine *engine, const struct cc_reduction *reduction,
			 const struct collcomm_quant *quant)
{
	size_t channels = quant->channels, nbands = div_round_up(channels, BAND_CHANNELS);
	size_t width = div_round_up(channels, nbands);
	size_t row = nbands == 1 ? reduction->count : channels;
	struct cc_reduction band = *reduction;
	int err = 0;

	/* A row of a band is too short to be worth pinning. */
	band.may_lend &= nbands == 1;
	for (size_t first = 0; !err && first < channels; first += width) {
		band.period = min_size(width, channels - first);
		band.count = nbands == 1 ? row : band.period;
		post_scales(engine, quant, first, &band);
		for (size_t start = first; !err && start < reduction->count; start += row) {
			band.input = reduction->input + start;
			band.output = reduction->output + (start << band.output_shift);
			err = cc_check_failure(engine) ?: cc_execute(engine, &band);
		}
	}
	return err;
}

int cc_execute_quantized(struct cc_engine *engine, const struct cc_reduction *reduction,
			 const struct collcomm_quant *quant)
{
	if (!reduction->count)
		return cc_execute(engine, reduction);
	return execute_bands(engine, reduction, quant);
}
