// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <limits.h>
#include <string.h>

#include "bootstrap/rank_table/rank_table_levels.h"

#ifdef CC_HAVE_JANSSON
struct levels {
	struct cc_draft_rank rank;
	struct cc_draft_host host; /* its id is empty until layer 0 is read */
	int address_layer;
};

static int has_word(const struct cc_json *object, const char *key, const char *word)
{
	char text[CC_TABLE_NAME_MAX];

	if (!cc_json_has(object, key))
		return 0;
	return cc_json_text(object, key, text) ?: !strcasecmp(text, word);
}

/* It keeps the least of the lowest layer, so that the order of the file does not change the job. */
static int read_address(struct levels *levels, const struct cc_json *entry, int layer)
{
	char text[CC_TABLE_NAME_MAX], *kept = levels->rank.seat.address;
	int is_eid = has_word(entry, "addr_type", "EID"), err, family;
	struct in6_addr address;

	if (is_eid)
		return is_eid < 0 ? is_eid : 0;
	err = cc_json_text(entry, "addr", text);
	if (err)
		return err;
	family = strchr(text, ':') ? AF_INET6 : AF_INET;
	if (inet_pton(family, text, &address) != 1 || !cc_could_name_a_host(text))
		return cc_table_fault(&entry->place, "addr",
				      "\"%s\" is not a host's IPv4 or IPv6 address",
				      cc_table_excerpt(text).text);
	inet_ntop(family, &address, text, sizeof(text));
	if (!*kept || layer < levels->address_layer ||
	    (layer == levels->address_layer && strverscmp(text, kept) < 0)) {
		strcpy(kept, text);
		levels->address_layer = layer;
	}
	return 0;
}

static int read_addresses(struct levels *levels, const struct cc_json *level, int layer)
{
	int of_host = has_word(level, "position", "HOST"), length, err = 0;
	struct cc_json list, entry;

	/* The others are those of an accelerator's own NICs. */
	if (of_host <= 0)
		return of_host;
	length = cc_json_list(level, "rank_addr_list", &list);
	for (int i = 0; !err && i < length; i++)
		err = cc_json_item(&list, i, &entry) ?: read_address(levels, &entry, layer);
	return length < 0 ? length : err;
}

static int read_level(struct levels *levels, const struct cc_json *level)
{
	char id[CC_TABLE_NAME_MAX], *known = levels->host.names.id;
	int layer, err = cc_json_number(level, "net_layer", 0, INT_MAX, &layer);

	err = err ?: read_addresses(levels, level, layer);
	if (err || layer)
		return err;
	err = cc_json_text(level, "net_instance_id", id);
	if (err)
		return err;
	if (*known && strcmp(known, id) != 0)
		return cc_table_fault(&level->place, "net_instance_id",
				      "\"%s\" is not the one that %s gives layer 0",
				      cc_table_excerpt(id).text, levels->host.place.text);
	strcpy(known, id);
	levels->host.place = level->place;
	return 0;
}

int cc_table_read_levels(struct cc_table_draft *draft, const struct cc_json *entry)
{
	struct levels levels = {
		.rank = { .seat.device = -1, .place = entry->place, .id_place = entry->place }
	};
	struct cc_draft_rank *rank = &levels.rank;
	int length, host;
	struct cc_json list, level;
	int err = cc_json_number(entry, "rank_id", 0, CC_TABLE_MAX_RANKS - 1, &rank->id);

	if (!err && cc_json_has(entry, "device_id"))
		err = cc_json_number(entry, "device_id", 0, INT_MAX, &rank->seat.device);
	length = err ?: cc_json_list(entry, "level_list", &list);
	for (int i = 0; !err && i < length; i++)
		err = cc_json_item(&list, i, &level) ?: read_level(&levels, &level);
	if (err || length < 0)
		return err ?: length;
	if (!*levels.host.names.id)
		return cc_table_fault(&list.place, NULL, "it has no level whose net_layer is 0");
	host = cc_draft_find_host(draft, levels.host.names.id);
	if (host < 0)
		host = cc_draft_add_host(draft, &levels.host);
	if (host < 0)
		return host;
	rank->seat.host = host;
	return cc_draft_add_rank(draft, rank);
}
#endif
