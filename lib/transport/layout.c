// SPDX-License-Identifier: MIT
/* Where everything is in a communicator's shared memory, whichever transport provides it. */
#include "transport/transport.h"

/* A rank's slots in one lane. Larger slots gain nothing, and smaller ones cost doorbells. */
#define LANE_BUDGET (512 * CC_KIB)
#define LARGEST_SLOT (32 * CC_KIB)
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

	transport->slot_bytes = min_size(rounddown_pow_of_two(LANE_BUDGET / n), LARGEST_SLOT);
	transport->slot_stride = transport->slot_bytes + SLOT_SKEW;
	transport->lane_stride = n * (n + 1) * transport->slot_stride;
	carve(&used, sizeof(struct cc_board) + n * sizeof(struct cc_member));
	mail = carve(&used, n * (n + 1) * sizeof(struct cc_mail));
	bells = carve(&used, n * n * sizeof(struct cc_bells));
	notices = carve(&used, n * 2 * CC_NOTICE_BYTES);
	slots = carve(&used, CC_LANES * transport->lane_stride);
	transport->shared_bytes = used;
	if (!base)
		return;
	transport->board = (struct cc_board *)base;
	transport->mail = (struct cc_mail *)(base + mail);
	transport->bells = (struct cc_bells *)(base + bells);
	transport->notices = base + notices;
	transport->slots = base + slots;
}

size_t cc_shared_bytes(unsigned int nranks)
{
	struct cc_transport sized = { .nranks = nranks };

	cc_lay_out(&sized, NULL);
	return sized.shared_bytes;
}

void cc_start_counters(struct cc_transport *transport, uint32_t origin)
{
	size_t n = transport->nranks;

	/* With the usual origin these pages are left for their owners to touch first. */
	if (!origin)
		return;
	transport->board->origin = origin;
	transport->board->probes = origin;
	for (size_t i = 0; i < n * (n + 1); i++)
		transport->mail[i].stamp = origin;
	for (size_t i = 0; i < n * n * CC_LANES; i++)
		transport->bells[i / CC_LANES].lane[i % CC_LANES] = origin;
}
