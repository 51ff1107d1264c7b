// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "base/digest.h"
#include "collective/wide.h"

/* Loads are in these parts of a CPU, and rounded down. */
#define WHOLE_CPU 65536

_Static_assert(CC_MAX_PLANES <= CC_LANES, "each plane needs a lane");
_Static_assert(CC_FUSED_BYTES <= CC_MAIL_BYTES, "fused data must fit beside a header");

/* Hands out the communicator's arrays, each with an element for every rank. Returns their size. */
static size_t lay_out_arrays(struct cc_comm *comm, char *base, size_t nranks)
{
	size_t used = 0;

#define CARVE(array, type)                               \
	do {                                             \
		if (base)                                \
			(array) = (void *)(base + used); \
		used += nranks * sizeof(type);           \
	} while (0)
	CARVE(comm->peers, struct cc_peer);
	CARVE(comm->sources, void *);
	CARVE(comm->destinations, void *);
	CARVE(comm->scales, void *);
	CARVE(comm->blocks[CC_IN], struct cc_block);
	CARVE(comm->blocks[CC_OUT], struct cc_block);
	CARVE(comm->extras, struct cc_peer_extras);
	CARVE(comm->copies, struct cc_copy);
	CARVE(comm->links, void *);
	CARVE(comm->streamed, *comm->streamed);
	CARVE(comm->context_ranks, uint32_t);
#undef CARVE
	return used;
}

int cc_comm_prepare(struct cc_comm *comm, unsigned int rank, unsigned int nranks)
{
	char *arrays = calloc(1, lay_out_arrays(NULL, NULL, nranks));
	int err = cc_plan_reserve(&comm->other_plan, rank, nranks);

	TAILQ_INIT(&comm->windows.list);
	comm->windows.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	lay_out_arrays(comm, arrays, nranks);
	for (unsigned int other = 0; arrays && other < nranks; other++)
		comm->context_ranks[other] = other;
	for (int id = 0; !err && id < CC_ALGORITHMS; id++) {
		err = cc_plan_build(&comm->plans[id], &cc_algorithms[id], rank, nranks);
		err = err ?: cc_workload_count(&comm->workloads[id], &cc_algorithms[id], nranks);
	}
	return err || !arrays ? cc_error(-ENOMEM, "no memory for a communicator's plans") : 0;
}

uint64_t cc_derive_id(uint64_t id, uint64_t number)
{
	struct cc_digest digest = {};

	cc_digest_add_bytes(&digest, (uint64_t[]){ id, number }, 2 * sizeof(id));
	memcpy(&id, &digest, sizeof(id));
	return id ?: 1;
}

void cc_comm_release(struct cc_comm *comm)
{
	for (int id = 0; id < CC_ALGORITHMS; id++)
		cc_plan_free(&comm->plans[id]);
	cc_plan_free(&comm->other_plan);
	cc_wide_close(comm->wide);
	free(comm->windows.slots);
	free(comm->peers);
}

size_t cc_comm_private_bytes(const struct cc_comm *comm)
{
	struct cc_plan other = cc_largest_plan(comm->transport.nranks);
	size_t bytes = lay_out_arrays(NULL, NULL, comm->transport.nranks) + cc_plan_bytes(&other);

	for (int id = 0; id < CC_ALGORITHMS; id++)
		bytes += comm->plans[id].tasks ? cc_plan_bytes(&comm->plans[id]) : 0;
	if (comm->transport.net)
		bytes += cc_net_private_bytes(comm->transport.net);
	bytes += READ_ONCE(comm->link_private_bytes);
	return bytes + (comm->wide ? cc_wide_bytes(comm->wide) : 0);
}

void cc_comm_attach(struct cc_comm *comm)
{
	const struct cc_transport *transport = &comm->transport;
	size_t me = transport->rank, n = transport->nranks;
	uint32_t origin = transport->board->origin;

	comm->self = cc_member(transport, me);
	comm->origin = origin;
	WRITE_ONCE(comm->stamp, origin + 1);
	comm->turn = origin + 1;
	comm->probes_seen = origin;
	/* Until all have come, nobody knows whose CPU this is. */
	comm->patience = CC_SLEEP;
	for (size_t rank = 0; rank < n; rank++) {
		struct cc_peer *peer = &comm->peers[rank];

		for (int swapped = 0; swapped < 2; swapped++)
			peer->mail[(comm->stamp + swapped) % 2] =
				&transport->mail[cc_slot_home(n, swapped, me, rank)];
		peer->bells_out = &transport->bells[me * n + rank];
		peer->bells_in = &transport->bells[rank * n + me];
		for (int plane = 0; plane < CC_MAX_PLANES; plane++) {
			peer->rung[plane] = origin;
			peer->consumed[plane] = origin;
		}
	}
}

enum cc_patience cc_choose_patience(const struct cc_member *members, unsigned int nranks,
				    unsigned int rank)
{
	const struct cc_host *mine = &members[rank].host;
	uint64_t cpus = cc_cpus_count(&mine->allowed), load = 0, under_quota = 0;
	struct cc_cpus quota_cpus = {};

	for (unsigned int other = 0; other < nranks; other++) {
		const struct cc_host *host = &members[other].host;

		/* A rank is taken to spread its time evenly over the CPUs that it may use. */
		load += (uint64_t)WHOLE_CPU * cc_cpus_common(&host->allowed, &mine->allowed) /
			max_size(cc_cpus_count(&host->allowed), 1);
		if (!host->quota_millicpus || host->quota_group != mine->quota_group)
			continue;
		under_quota++;
		for (size_t i = 0; i < ARRAY_SIZE(quota_cpus.words); i++)
			quota_cpus.words[i] |= host->allowed.words[i];
	}
	if (1000 * min_size(under_quota, cc_cpus_count(&quota_cpus)) > mine->quota_millicpus)
		return CC_SLEEP;
	return load > cpus * WHOLE_CPU ? CC_YIELD : CC_SPIN;
}

const char *cc_patience_name(enum cc_patience patience)
{
	static const char *const names[] = { "spin", "yield", "sleep" };

	return names[patience];
}

static size_t lone_l3_bytes(const struct cc_transport *transport)
{
	const struct cc_host *first = &cc_member(transport, cc_first_local(transport))->host;
	unsigned int sharers = 0;

	for (unsigned int rank = 0; rank < transport->nranks; rank++)
		sharers += !cc_is_remote(transport, rank) &&
			   cc_member(transport, rank)->host.l3_first_cpu == first->l3_first_cpu;
	return sharers < cc_count_local(transport) ? first->l3_bytes / max_size(sharers, 1) : 0;
}

/* From the board alone, so that every rank finds the same. */
static struct cc_machine describe_machine(const struct cc_transport *transport)
{
	struct cc_machine machine = { .nranks = transport->nranks,
				      .slot_bytes = transport->slot_bytes,
				      .l2_bytes = SIZE_MAX,
				      .lone_l3_bytes = lone_l3_bytes(transport) };
	struct cc_cpus used = {};

	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		const struct cc_host *host = &cc_member(transport, rank)->host;

		if (cc_is_remote(transport, rank))
			continue;
		if (!machine.tuned.nranks)
			machine.tuned = host->tuned;
		machine.l2_bytes = min_size(machine.l2_bytes, host->l2_bytes);
		for (size_t i = 0; i < ARRAY_SIZE(used.words); i++)
			used.words[i] |= host->allowed.words[i];
	}
	machine.crowded = cc_count_local(transport) > cc_cpus_count(&used);
	return machine;
}

/*
 * A result that is stored past the caches is read back from memory, so that pays only once the
 * buffers of the ranks that share a last-level cache would fill it.
 */
static size_t streaming_threshold(const struct cc_host *host, unsigned int nranks, bool crowded)
{
	size_t sharers = crowded ? nranks : min_size(nranks, host->l3_cpus);

	return max_size(host->l3_bytes / (2 * max_size(sharers, 1)), host->l2_bytes);
}

void cc_comm_tune(struct cc_comm *comm, const char *forced_algorithm, bool deterministic)
{
	const struct cc_transport *transport = &comm->transport;
	struct cc_machine machine = describe_machine(transport);

	cc_table_fill(&comm->table, &machine, comm->workloads, forced_algorithm, deterministic);
	for (int id = 0; id < CC_ALGORITHMS; id++) {
		comm->forced |= forced_algorithm &&
				!strcmp(forced_algorithm, cc_algorithms[id].name);
		if (transport->net)
			cc_plan_free(&comm->plans[id]);
	}
	comm->patience = cc_choose_patience(transport->board->members, transport->nlocal,
					    transport->places[transport->rank]);
	comm->hands_back = comm->self->host.amd;
	comm->memcpy_goes_far = comm->self->host.amd;
	comm->far_bytes = comm->self->host.l2_bytes / 2;
	comm->streaming_bytes =
		streaming_threshold(&comm->self->host, cc_count_local(transport), machine.crowded);
}
