// SPDX-License-Identifier: MIT
/* Where everything is in a communicator's shared memory, whichever transport provides it. */
#include "base/clock.h"
#include "base/process.h"
#include "channel/transport.h"

/* Odd, so that no two times give one product. */
#define NAME_SPREAD UINT64_C(0x9e3779b97f4a7c15)

/* A rank's slots in one lane. Larger slots gain nothing, and smaller ones cost doorbells. */
#define LANE_BUDGET (512 * CC_KIB)
/* Its parcels of one kind, to all peers. */
#define PIPES_BUDGET (512 * CC_KIB)
#define LARGEST_SLOT (128 * CC_KIB)
#define LARGEST_PARCEL (32 * CC_KIB)
/* Keeps the slots that one fold reads out of each other's cache sets. */
#define SLOT_SKEW 256
#define SECTION_ALIGN (4 * CC_KIB)

static size_t carve(size_t *used, size_t bytes)
{
	size_t offset = *used;

	*used += align_up(bytes, SECTION_ALIGN);
	return offset;
}

void cc_lay_out(struct cc_transport *transport, char *base)
{
	size_t n = transport->nranks, used = 0, mail, bells, notices, slots;
	size_t signals, pipes, parcel_data, open_windows;

	transport->slot_bytes = min_size(rounddown_pow_of_two(LANE_BUDGET / n), LARGEST_SLOT);
	transport->slot_stride = transport->slot_bytes + SLOT_SKEW;
	transport->lane_stride = n * (n + 1) * transport->slot_stride;
	transport->parcel_bytes =
		min_size(rounddown_pow_of_two(PIPES_BUDGET / CC_PIPE_PARCELS / n), LARGEST_PARCEL);
	carve(&used, sizeof(struct cc_board) + n * sizeof(struct cc_member));
	mail = carve(&used, n * (n + 1) * sizeof(struct cc_mail));
	bells = carve(&used, n * n * sizeof(struct cc_bells));
	notices = carve(&used, n * 2 * CC_NOTICE_BYTES);
	slots = carve(&used, CC_LANES * transport->lane_stride);
	signals = carve(&used, n * n * sizeof(struct cc_signals));
	pipes = carve(&used, CC_PIPE_KINDS * n * n * sizeof(struct cc_pipe));
	parcel_data =
		carve(&used, CC_PIPE_KINDS * n * n * CC_PIPE_PARCELS * transport->parcel_bytes);
	open_windows = carve(&used, n * CC_MAX_WINDOWS * sizeof(uint32_t));
	transport->shared_bytes = used;
	if (!base)
		return;
	transport->board = (struct cc_board *)base;
	transport->mail = (struct cc_mail *)(base + mail);
	transport->bells = (struct cc_bells *)(base + bells);
	transport->notices = base + notices;
	transport->slots = base + slots;
	transport->signals = (struct cc_signals *)(base + signals);
	transport->pipes = (struct cc_pipe *)(base + pipes);
	transport->parcel_data = base + parcel_data;
	transport->open_windows = (uint32_t *)(base + open_windows);
}

size_t cc_shared_bytes(unsigned int nranks)
{
	struct cc_transport sized = { .nranks = nranks };

	cc_lay_out(&sized, NULL);
	return sized.shared_bytes;
}

void cc_start_signals(const struct cc_transport *transport, struct cc_signals *signals)
{
	uint32_t origin = transport->board->origin;

	for (size_t pair = 0; origin && pair < (size_t)transport->nranks * transport->nranks;
	     pair++)
		for (int context = 0; context < COLLCOMM_MAX_CONTEXTS; context++)
			for (int signal = 0; signal < COLLCOMM_MAX_SIGNALS; signal++)
				signals[pair].bell[context][signal] = origin;
}

void cc_start_counters(struct cc_transport *transport, uint32_t origin)
{
	size_t n = transport->nranks;

	transport->board->name = cc_process_token + cc_now() * NAME_SPREAD + (uintptr_t)transport;
	/* With the usual origin these pages are left for their owners to touch first. */
	if (!origin)
		return;
	transport->board->origin = origin;
	transport->board->probes = origin;
	for (size_t i = 0; i < n * (n + 1); i++)
		transport->mail[i].stamp = origin;
	for (size_t i = 0; i < n * n * CC_LANES; i++)
		transport->bells[i / CC_LANES].lane[i % CC_LANES] = origin;
	for (size_t i = 0; i < CC_PIPE_KINDS * n * n; i++) {
		transport->pipes[i].taken = origin;
		for (int parcel = 0; parcel < CC_PIPE_PARCELS; parcel++)
			transport->pipes[i].parcels[parcel].stamp = origin;
	}
	cc_start_signals(transport, transport->signals);
}
