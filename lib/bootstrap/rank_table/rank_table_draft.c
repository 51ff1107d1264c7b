// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "bootstrap/rank_table/rank_table_draft.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "-_."

/* Room for one more. The room doubles whenever @count is a power of two. */
static void *grow(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : reallocarray(array, max_size(2 * count, 1), size);
}

int cc_draft_find_host(const struct cc_table_draft *draft, const char *id)
{
	for (int i = 0; i < draft->nhosts; i++)
		if (!strcmp(draft->hosts[i].names.id, id))
			return i;
	return -1;
}

int cc_draft_add_host(struct cc_table_draft *draft, const struct cc_draft_host *host)
{
	struct cc_draft_host *hosts = grow(draft->hosts, draft->nhosts, sizeof(*hosts));

	if (!hosts)
		return cc_system_error("list its hosts");
	draft->hosts = hosts;
	hosts[draft->nhosts] = *host;
	hosts[draft->nhosts].index = -1;
	return draft->nhosts++;
}

static int repeated(const struct cc_table_place *place, const char *key, int value,
		    const struct cc_table_place *first)
{
	return cc_table_fault(place, key, "%d is also the %s of %s", value, key, first->text);
}

static int check_distinct(struct cc_table_draft *draft, const struct cc_draft_rank *rank,
			  const struct cc_draft_rank *earlier)
{
	const struct cc_table_rank *seat = &rank->seat;

	/* Such a host may be a rack, whose servers each have their own addresses and device 0. */
	if (draft->has_levels) {
		draft->spread |= (seat->device >= 0 && seat->device == earlier->seat.device) ||
				 (*seat->address && *earlier->seat.address &&
				  strcmp(seat->address, earlier->seat.address) != 0);
		return 0;
	}
	if (seat->device >= 0 && seat->device == earlier->seat.device)
		return repeated(&rank->place, "device_id", seat->device, &earlier->place);
	if (seat->port && seat->port == earlier->seat.port)
		return repeated(&rank->place, "host_port", seat->port, &earlier->place);
	return 0;
}

int cc_draft_add_rank(struct cc_table_draft *draft, const struct cc_draft_rank *rank)
{
	struct cc_draft_host *host = &draft->hosts[rank->seat.host];
	struct cc_draft_rank *ranks;

	if (draft->nranks == CC_TABLE_MAX_RANKS)
		return cc_table_fault(&rank->place, NULL, "one rank too many; the limit is %d",
				      CC_TABLE_MAX_RANKS);
	draft->by_id = draft->by_id ?: calloc(CC_TABLE_MAX_RANKS, sizeof(*draft->by_id));
	if (!draft->by_id)
		return cc_system_error("list its ranks");
	if (rank->id >= 0 && draft->by_id[rank->id])
		return repeated(&rank->id_place, "rank_id", rank->id,
				&draft->ranks[draft->by_id[rank->id] - 1].id_place);
	for (int i = host->last_rank; i; i = draft->ranks[i - 1].previous) {
		int err = check_distinct(draft, rank, &draft->ranks[i - 1]);

		if (err)
			return err;
	}
	ranks = grow(draft->ranks, draft->nranks, sizeof(*ranks));
	if (!ranks)
		return cc_system_error("list its ranks");
	draft->ranks = ranks;
	ranks[draft->nranks] = *rank;
	ranks[draft->nranks++].previous = host->last_rank;
	host->last_rank = draft->nranks;
	if (rank->id >= 0)
		draft->by_id[rank->id] = draft->nranks;
	return 0;
}

static int by_server_and_device(const void *left, const void *right, void *context)
{
	const struct cc_draft_rank *a = left, *b = right;
	const struct cc_draft_host *hosts = context;

	return strverscmp(hosts[a->seat.host].names.id, hosts[b->seat.host].names.id) ?:
		       a->seat.device - b->seat.device;
}

/* By sorting, so that the order of the file does not change the job. */
static int number_ranks(struct cc_table_draft *draft)
{
	for (int i = 0; i < draft->nranks; i++)
		if (draft->ranks[i].seat.device < 0)
			return cc_table_fault(&draft->ranks[i].place, "device_id",
					      "it is missing, and orders ranks that have no rank_id");
	qsort_r(draft->ranks, draft->nranks, sizeof(*draft->ranks), by_server_and_device,
		draft->hosts);
	for (int i = 0; i < draft->nranks; i++)
		draft->ranks[i].id = i;
	return 0;
}

/* They are distinct already, so if all are in range, none is left out. */
static int check_rank_ids(const struct cc_table_draft *draft)
{
	for (int i = 0; i < draft->nranks; i++) {
		const struct cc_draft_rank *rank = &draft->ranks[i];

		if (rank->id < 0)
			return cc_table_fault(&rank->id_place, "rank_id",
					      "it is missing, though other ranks have one");
		if (rank->id >= draft->nranks)
			return cc_table_fault(&rank->id_place, "rank_id",
					      "it is %d; with %d listed, ranks go from 0 to %d",
					      rank->id, draft->nranks, draft->nranks - 1);
	}
	return 0;
}

static bool has_rank_ids(const struct cc_table_draft *draft)
{
	for (int i = 0; i < draft->nranks; i++)
		if (draft->ranks[i].id >= 0)
			return true;
	return false;
}

bool cc_could_name_a_host(const char *text)
{
	struct in6_addr v6;
	struct in_addr v4;

	/* Neither "this network" nor multicast and above. */
	if (inet_pton(AF_INET, text, &v4) == 1)
		return ntohl(v4.s_addr) >> 24 != 0 && ntohl(v4.s_addr) >> 24 < 224;
	if (inet_pton(AF_INET6, text, &v6) == 1)
		return !IN6_IS_ADDR_UNSPECIFIED(&v6) && !IN6_IS_ADDR_MULTICAST(&v6);
	/* A resolver would take the label "1", or "0x1", for an address. */
	if (!text[strspn(text, DIGITS ".")] || inet_aton(text, &v4))
		return false;
	return !text[strspn(text, NAME_CHARACTERS)] && !strchr("-.", text[0]) &&
	       !strstr(text, "..");
}

static int check_addresses(const struct cc_table_draft *draft)
{
	for (int i = 0; i < draft->nhosts; i++) {
		const struct cc_draft_host *host = &draft->hosts[i];

		if (!cc_could_name_a_host(host->names.address))
			return cc_table_fault(&host->place, host->address_key,
					      "\"%s\" is not a host's address or name; with several hosts, each needs one in container_ip, host_ip or server_id",
					      cc_table_excerpt(host->names.address).text);
	}
	return 0;
}

int cc_draft_finish(struct cc_table_draft *draft, struct cc_rank_table *table)
{
	int err = has_rank_ids(draft) ? check_rank_ids(draft) : number_ranks(draft);

	if (!err && draft->nhosts > 1 && !draft->has_levels)
		err = check_addresses(draft);
	if (err)
		return err;
	table->ranks = calloc(draft->nranks, sizeof(*table->ranks));
	table->hosts = calloc(draft->nhosts, sizeof(*table->hosts));
	if (!table->ranks || !table->hosts)
		return cc_system_error("list its ranks");
	table->nranks = draft->nranks;
	table->spread = draft->spread || draft->nhosts > 1;
	for (int i = 0; i < draft->nranks; i++)
		table->ranks[draft->ranks[i].id] = draft->ranks[i].seat;
	for (int i = 0; i < draft->nranks; i++) {
		struct cc_draft_host *host = &draft->hosts[table->ranks[i].host];

		if (host->index < 0) {
			host->index = table->nhosts++;
			table->hosts[host->index] = host->names;
		}
		table->ranks[i].host = host->index;
	}
	return 0;
}

void cc_draft_free(struct cc_table_draft *draft)
{
	free(draft->hosts);
	free(draft->ranks);
	free(draft->by_id);
}
