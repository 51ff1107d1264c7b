// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "channel/kmod/kmod_copy.h"
#include "channel/uring.h"

/* A communicator's timeout is about late peers, and may be too short for a long copy. */
#define LEAST_TIMEOUT_MS 10000

struct cc_kmod_copier {
	struct cc_uring *uring; /* NULL: ioctls serve */
	struct cc_copy *unsubmitted; /* the latest first */
	unsigned int nunsubmitted;
	uint32_t awaited_at; /* the count of completions at the last sleep */
	uint32_t unended[][COLLCOMM_LIMIT_CONTEXTS]; /* by place */
};

_Static_assert(COLLCOMM_MAX_CONTEXTS <= COLLCOMM_LIMIT_CONTEXTS, "each context needs a queue");

bool cc_kmod_pin_for_copies(struct cc_transport *transport, struct cc_pinned *pinned)
{
	uint32_t mark;

	return !cc_kmod_pin(transport, pinned->span, 0, &pinned->handle, &mark);
}

void cc_kmod_unpin_after_copies(struct cc_transport *transport, struct cc_pinned *pinned)
{
	cc_kmod_unpin(transport, pinned->span, pinned->handle);
}

static struct cc_kmod_copier *create_copier(struct cc_transport *transport)
{
	struct cc_kmod_copier *copier =
		calloc(1, sizeof(*copier) + transport->nlocal * sizeof(copier->unended[0]));

	if (!copier)
		return NULL;
	if (transport->kmod->domain->offer.out_features & COLLCOMM_FEATURE_URING)
		copier->uring = cc_uring_open(COLLCOMM_LIMIT_COPIES, true);
	if (!copier->uring) {
		cc_debug("rank %u: there is no io_uring, so copies go by ioctl", transport->rank);
		return copier;
	}
	transport->completions = cc_uring_bell(copier->uring);
	cc_uring_reap(copier->uring, &transport->completions_seen);
	return copier;
}

void cc_kmod_copier_free(struct cc_kmod *kmod, bool inherited)
{
	if (kmod->copier)
		cc_uring_close(kmod->copier->uring, inherited);
	free(kmod->copier);
	kmod->copier = NULL;
}

static uint32_t *count_unended(const struct cc_transport *transport, const struct cc_copy *copy)
{
	return &transport->kmod->copier->unended[transport->places[copy->peer]][copy->context];
}

static struct collcomm_copy command_for(const struct cc_transport *transport,
					const struct cc_copy *copy, int timeout_ms)
{
	struct collcomm_copy command = { sizeof(command), COLLCOMM_COPY_CURRENT,
					 .peer = cc_seat_number(transport, copy->peer),
					 .context = copy->context, .length = copy->bytes };

	command.timeout_ms = min_size(max_size((unsigned int)timeout_ms, LEAST_TIMEOUT_MS),
				      COLLCOMM_LIMIT_COPY_MS);
	if (copy->bytes) {
		command.source = copy->source->handle;
		command.source_offset = copy->from - copy->source->span.start;
		command.destination = copy->destination->handle;
		command.destination_offset = copy->to - copy->destination->span.start;
	}
	if (copy->bell) {
		command.flags |= COLLCOMM_COPY_RING;
		command.bell_base =
			(char *)copy->bell - (char *)transport->kmod->domain->arena.header;
	}
	if (!*count_unended(transport, copy))
		command.flags |= COLLCOMM_COPY_RESUME;
	return command;
}

bool cc_kmod_copy_start(struct cc_transport *transport, struct cc_copy *copy, int timeout_ms)
{
	struct cc_kmod *kmod = transport->kmod;
	struct cc_kmod_copier *copier = kmod->copier ?: create_copier(transport);
	struct collcomm_copy command;

	kmod->copier = copier;
	if (!copier || transport->copies_pending == COLLCOMM_LIMIT_COPIES ||
	    !cc_kmod_claim_engines(kmod))
		return false;
	command = command_for(transport, copy, timeout_ms);
	++*count_unended(transport, copy);
	kmod->unended_copies++;
	if (!copier->uring) {
		copy->result = cc_kmod_call(kmod, COLLCOMM_IOC_COPY, &command);
		return true;
	}
	copy->result = CC_COPY_PENDING;
	copy->next = copier->unsubmitted;
	copier->unsubmitted = copy;
	copier->nunsubmitted++;
	transport->copies_pending++;
	cc_uring_add(copier->uring, kmod->domain->device.fd, &command, &copy->result);
	return true;
}

/* Their entries stay in the ring, where a later submission would take them. So there is none. */
static void withdraw(struct cc_transport *transport, unsigned int count)
{
	struct cc_kmod_copier *copier = transport->kmod->copier;

	transport->has_engine = false;
	transport->copies_pending -= count;
	for (struct cc_copy *copy = copier->unsubmitted; count--; copy = copy->next)
		copy->result = -EBUSY;
}

bool cc_kmod_copy_poll(struct cc_transport *transport)
{
	struct cc_kmod_copier *copier = transport->kmod->copier;
	unsigned int left = copier->nunsubmitted, reaped;

	if (left) {
		left -= cc_uring_submit(copier->uring);
		cc_tally(transport->submissions, 1);
	}
	if (left) {
		cc_debug("rank %u: io_uring takes no more, so the CPU copies", transport->rank);
		withdraw(transport, left);
	}
	copier->unsubmitted = NULL;
	copier->nunsubmitted = 0;
	reaped = cc_uring_reap(copier->uring, &transport->completions_seen);
	transport->copies_pending -= reaped;
	return left || reaped;
}

void cc_kmod_copy_end(struct cc_transport *transport, const struct cc_copy *copy)
{
	--*count_unended(transport, copy);
	transport->kmod->unended_copies--;
	cc_kmod_yield_engines(transport->kmod);
}

bool cc_kmod_copy_cancel(struct cc_transport *transport)
{
	struct cc_kmod_copier *copier = transport->kmod->copier;

	/* A copy that has timed out is no longer pending, but its engine may still be at it. */
	if (!transport->kmod->unended_copies)
		return true;
	withdraw(transport, copier->nunsubmitted);
	cc_uring_close(copier->uring, false);
	*copier = (struct cc_kmod_copier){};
	transport->kmod->unended_copies = 0;
	transport->copies_pending = 0;
	return cc_kmod_drain(transport->kmod);
}

int cc_kmod_await_copies(struct cc_transport *transport, struct collcomm_await *args)
{
	struct cc_kmod *kmod = transport->kmod;
	struct pollfd files[2] = { { kmod->domain->device.fd, POLLIN, 0 },
				   { cc_uring_fd(kmod->copier->uring), POLLIN, 0 } };
	struct timespec limit = cc_timespec(args->timeout_ns);
	uint32_t completions = READ_ONCE(*transport->completions);

	/* A registration or a split reaps nothing, and would find the ring ready for ever. */
	if (completions != transport->completions_seen && completions == kmod->copier->awaited_at)
		files[1].fd = -1;
	kmod->copier->awaited_at = completions;
	args->timeout_ns = 0;
	/* Unarmed, the device would be ready at once. */
	if (cc_kmod_call(kmod, COLLCOMM_IOC_ARM, args))
		files[0].fd = -1;
	return ppoll(files, 2, &limit, NULL) > 0 && files[0].revents & POLLHUP ? -ECONNRESET : 0;
}
