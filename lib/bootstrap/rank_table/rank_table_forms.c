// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "bootstrap/rank_table/rank_table_budget.h"
#include "bootstrap/rank_table/rank_table_forms.h"
#include "bootstrap/rank_table/rank_table_levels.h"

#ifdef CC_HAVE_JANSSON
/* Where a walk through the lists has got to. */
struct reader {
	struct cc_table_draft *draft;
	bool needs_rank_ids;
	int host;
	const struct cc_json *instance; /* if it has the rank_id for its device */
	int set; /* the group or super pod, counting from 1 */
	int hosts_in_set;
	struct cc_digest *pod_ids;
};

static int optional_number(const struct cc_json *object, const char *key, int least, int most,
			   int *number)
{
	return cc_json_has(object, key) ? cc_json_number(object, key, least, most, number) : 0;
}

static int check_count(const struct cc_json *object, const char *key, int listed)
{
	int count = listed;
	int err = optional_number(object, key, 0, INT_MAX, &count);

	if (!err && count != listed)
		return cc_table_fault(&object->place, key, "it is %d, but %d %s listed", count,
				      listed, listed == 1 ? "is" : "are");
	return err;
}

/* Calls @read for each entry of the list @key, whose length @count_key may state. */
static int read_list(struct reader *reader, const struct cc_json *object, const char *key,
		     const char *count_key, int (*read)(struct reader *, const struct cc_json *))
{
	struct cc_json list, item;
	int length = cc_json_list(object, key, &list);

	if (length < 0)
		return length;
	for (int i = 0; i < length; i++) {
		int err = cc_json_item(&list, i, &item) ?: read(reader, &item);

		if (err)
			return err;
	}
	return count_key ? check_count(object, count_key, length) : 0;
}

static int read_device(struct reader *reader, const struct cc_json *device)
{
	const struct cc_json *numbered = reader->instance ?: device;
	struct cc_draft_rank rank = {
		.seat = { .host = reader->host, .device = -1 },
		.id = -1,
		.place = device->place,
		.id_place = numbered->place,
	};
	int port = 0, err = 0;

	if (reader->needs_rank_ids || cc_json_has(numbered, "rank_id"))
		err = cc_json_number(numbered, "rank_id", 0, CC_TABLE_MAX_RANKS - 1, &rank.id);
	err = err ?: optional_number(device, "device_id", 0, INT_MAX, &rank.seat.device);
	err = err ?: optional_number(device, "host_port", 1, UINT16_MAX, &port);
	rank.seat.port = port;
	return err ?: cc_draft_add_rank(reader->draft, &rank);
}

static int read_host(const struct cc_json *server, struct cc_draft_host *host)
{
	*host = (struct cc_draft_host){ .place = server->place, .address_key = "server_id" };
	if (cc_json_has(server, "container_ip"))
		host->address_key = "container_ip";
	else if (cc_json_has(server, "host_ip"))
		host->address_key = "host_ip";
	return cc_json_text(server, "server_id", host->names.id) ?:
		       cc_json_text(server, host->address_key, host->names.address);
}

static int read_server(struct reader *reader, const struct cc_json *server)
{
	struct cc_draft_host host;
	int twin, err = read_host(server, &host);

	if (err)
		return err;
	twin = cc_draft_find_host(reader->draft, host.names.id);
	if (twin >= 0)
		return cc_table_fault(&server->place, "server_id",
				      "\"%s\" is also the server_id of %s",
				      cc_table_excerpt(host.names.id).text,
				      reader->draft->hosts[twin].place.text);
	reader->host = cc_draft_add_host(reader->draft, &host);
	if (reader->host < 0)
		return reader->host;
	return read_list(reader, server, "device", NULL, read_device);
}

static int read_pod_member(struct reader *reader, const struct cc_json *member)
{
	char id[CC_TABLE_NAME_MAX];
	int host, err = cc_json_text(member, "server_id", id);

	if (err)
		return err;
	host = cc_draft_find_host(reader->draft, id);
	if (host < 0)
		return cc_table_fault(&member->place, "server_id",
				      "\"%s\" is not in the top level's server_list",
				      cc_table_excerpt(id).text);
	if (reader->draft->hosts[host].set)
		return cc_table_fault(&member->place, "server_id",
				      "\"%s\" is already in super_pod_list[%d]",
				      cc_table_excerpt(id).text,
				      reader->draft->hosts[host].set - 1);
	reader->draft->hosts[host].set = reader->set;
	reader->draft->hosts[host].names.pod = reader->set;
	return 0;
}

static int read_pod(struct reader *reader, const struct cc_json *pod)
{
	struct cc_digest *digest = &reader->pod_ids[reader->set];
	char id[CC_TABLE_NAME_MAX];
	int err = cc_json_text(pod, "super_pod_id", id);

	if (err)
		return err;
	cc_digest_add(digest, id);
	for (int i = 0; i < reader->set; i++)
		if (cc_digest_equal(digest, &reader->pod_ids[i]))
			return cc_table_fault(&pod->place, "super_pod_id",
					      "\"%s\" is also the super_pod_id of super_pod_list[%d]",
					      cc_table_excerpt(id).text, i);
	reader->set++;
	return read_list(reader, pod, "server_list", NULL, read_pod_member);
}

/* A list of super pods that disagrees shows a half-edited table. */
static int read_pods(struct reader *reader, const struct cc_json *top)
{
	const struct cc_table_draft *draft = reader->draft;
	int err;

	/* Each pod takes a host, so the one after the last host's is refused. */
	reader->pod_ids = calloc(draft->nhosts + 1, sizeof(*reader->pod_ids));
	if (!reader->pod_ids)
		return cc_system_error("list its super pods");
	err = read_list(reader, top, "super_pod_list", NULL, read_pod);
	free(reader->pod_ids);
	for (int i = 0; !err && i < draft->nhosts; i++)
		if (!draft->hosts[i].set)
			err = cc_table_fault(&top->place, "super_pod_list",
					     "it leaves out the server \"%s\"",
					     cc_table_excerpt(draft->hosts[i].names.id).text);
	return err;
}

/* Unlike servers, instances may share a host. */
static int join_host(struct reader *reader, const struct cc_json *instance)
{
	struct cc_draft_host host, *known;
	int err = read_host(instance, &host);

	if (err)
		return err;
	reader->host = cc_draft_find_host(reader->draft, host.names.id);
	if (reader->host < 0)
		reader->host = cc_draft_add_host(reader->draft, &host);
	if (reader->host < 0)
		return reader->host;
	known = &reader->draft->hosts[reader->host];
	if (strcmp(known->names.address, host.names.address) != 0)
		return cc_table_fault(&instance->place, host.address_key,
				      "\"%s\" is not the address that %s gives this server",
				      cc_table_excerpt(host.names.address).text, known->place.text);
	reader->hosts_in_set += known->set != reader->set;
	known->set = reader->set;
	return 0;
}

static int read_instance(struct reader *reader, const struct cc_json *instance)
{
	struct cc_json devices;
	int err = join_host(reader, instance);

	if (err)
		return err;
	if (reader->needs_rank_ids || cc_json_has(instance, "rank_id")) {
		if (cc_json_list(instance, "devices", &devices) > 1)
			return cc_table_fault(&devices.place, NULL,
					      "it has several, but an instance with a rank_id, or under deploy_mode, is one rank");
		reader->instance = instance;
	}
	err = read_list(reader, instance, "devices", NULL, read_device);
	reader->instance = NULL;
	return err;
}

static int read_group(struct reader *reader, const struct cc_json *group)
{
	int before = reader->draft->nranks, err;

	reader->set++;
	reader->hosts_in_set = 0;
	err = read_list(reader, group, "instance_list", "instance_count", read_instance);
	err = err ?: check_count(group, "device_count", reader->draft->nranks - before);
	err = err ?: check_count(group, "device_num", reader->draft->nranks - before);
	return err ?: check_count(group, "server_num", reader->hosts_in_set);
}

static int read_rank(struct reader *reader, const struct cc_json *rank)
{
	return cc_table_read_levels(reader->draft, rank);
}

static bool is_version_2(const struct cc_json *top)
{
	char version[CC_TABLE_NAME_MAX];

	return cc_json_has(top, "version") && !cc_json_text(top, "version", version) &&
	       (!strcmp(version, "2.0") || !strcmp(version, "2"));
}

static int check_status(const struct cc_json *top)
{
	char status[CC_TABLE_NAME_MAX];
	int err = cc_json_text(top, "status", status);

	if (err || !strcasecmp(status, "completed"))
		return err;
	if (!strcasecmp(status, "initializing"))
		return cc_error(-EAGAIN,
				"status: it is \"initializing\", so the table is still being written");
	return cc_table_fault(&top->place, "status", "it is \"%s\"; it must be \"completed\"",
			      cc_table_excerpt(status).text);
}

static int read_version(const struct cc_json *top, bool *has_pods)
{
	char version[CC_TABLE_NAME_MAX];
	int err = cc_json_text(top, "version", version);

	if (err)
		return err;
	*has_pods = !strcmp(version, "1.2") && cc_json_has(top, "super_pod_list");
	/* The number 1.0 reads as "1". */
	if (!strcmp(version, "1.0") || !strcmp(version, "1") || !strcmp(version, "1.2"))
		return 0;
	return cc_table_fault(&top->place, "version",
			      "version %s is not supported; 1.0, 1.2, 2.0 and the group_list form are",
			      cc_table_excerpt(version).text);
}

static int explain_no_list(const struct cc_json *top)
{
	static const char *const cluster_keys[] = { "server_group_list", "prefill_device_list" };

	for (size_t i = 0; i < ARRAY_SIZE(cluster_keys); i++)
		if (cc_json_has(top, cluster_keys[i]))
			return cc_table_fault(&top->place, cluster_keys[i],
					      "this describes an inference cluster; one job's table has a server_list");
	if (cc_json_has(top, "rank_list"))
		return cc_table_fault(&top->place, "version", "it must be 2.0 with a rank_list");
	return cc_table_fault(&top->place, NULL, "it has no server_list and no group_list");
}

static int read_top(struct cc_table_draft *draft, const struct cc_json *top)
{
	bool has_servers = cc_json_has(top, "server_list"), has_pods = false;
	bool has_groups = cc_json_has(top, "group_list");
	bool has_version = cc_json_has(top, "version");
	struct reader reader = { .draft = draft };
	int err;

	draft->has_levels = is_version_2(top);
	err = draft->has_levels && !cc_json_has(top, "status") ? 0 : check_status(top);
	if (draft->has_levels)
		return err ?: read_list(&reader, top, "rank_list", "rank_count", read_rank);
	if (!err && (has_version || (has_servers && !has_groups)))
		err = read_version(top, &has_pods);
	if (err)
		return err;
	if (has_servers && has_version) {
		reader.needs_rank_ids = true;
		err = read_list(&reader, top, "server_list", "server_count", read_server);
		return err ?: has_pods ? read_pods(&reader, top) : 0;
	}
	if (!has_groups)
		return explain_no_list(top);
	reader.needs_rank_ids = cc_json_has(top, "deploy_mode");
	return read_list(&reader, top, "group_list", "group_count", read_group);
}

int cc_table_parse(struct cc_table_draft *draft, struct cc_table_text *text)
{
	/* The keys of all the lists that are read. */
	static const char *const lists[] = { "server_list", "device",	     "super_pod_list",
					     "group_list",  "instance_list", "devices",
					     "rank_list",   "level_list",    "rank_addr_list",
					     NULL };
	struct cc_json top;
	int err = cc_table_fit_budget(text, lists) ?: cc_json_parse(&top, text);

	if (err)
		return err;
	err = read_top(draft, &top);
	cc_json_free(&top);
	return err;
}
#else
int cc_table_parse(struct cc_table_draft *draft, struct cc_table_text *text)
{
	return cc_error(-EOPNOTSUPP,
			"reading it needs Jansson, which this build lacks; install libjansson-dev or jansson-devel and rebuild");
}
#endif
