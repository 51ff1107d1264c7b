// SPDX-License-Identifier: MIT
/* Opens the devices, and keeps the ports of the best fabric among them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/barrier.h"
#include "base/error.h"
#include "base/settings.h"
#include "channel/verbs/verbs_choice.h"
#include "channel/verbs/verbs_library.h"

#define MAX_GIDS 1024

/* How far the most promising port got, which decides the error if none is usable. */
enum search {
	NONE_NAMED,
	NONE_ACTIVE,
	NONE_WITH_GID
};

static void close_device(struct cc_verbs *verbs, struct cc_verbs_device *device, bool inherited)
{
	if (!inherited && device->pd)
		verbs->ibv.dealloc_pd(device->pd);
	if (!inherited && device->context) {
		cc_process_lock();
		cc_verbs_disown_fd(&device->command_fd);
		cc_verbs_disown_fd(&device->event_fd);
		verbs->ibv.close_device(device->context);
		cc_process_unlock();
	}
	LIST_REMOVE(device, link);
	free(device->gids);
	free(device);
}

static int open_context(struct cc_verbs *verbs, struct cc_verbs_device *device,
			struct ibv_device *listed)
{
	int err;

	cc_process_lock();
	device->context = verbs->ibv.open_device(listed);
	if (device->context)
		err = cc_verbs_adopt_fd(&device->command_fd, &device->context->cmd_fd) ?:
			      cc_verbs_adopt_fd(&device->event_fd, &device->context->async_fd);
	else
		err = cc_system_error("open %s", listed->name);
	cc_process_unlock();
	return err;
}

static int read_limits(struct cc_verbs *verbs, struct cc_verbs_device *device)
{
	struct ibv_device_attr attr;

	errno = verbs->ibv.query_device(device->context, &attr);
	if (errno)
		return cc_system_error("query %s", cc_verbs_name(device));
	device->nports = attr.phys_port_cnt;
	device->max_region = attr.max_mr_size;
	/* A pair's two queues share a completion queue. */
	device->max_depth = min_size(attr.max_qp_wr, attr.max_cqe / 2);
	if (device->max_depth < CC_VERBS_MIN_DEPTH || device->max_region < CC_VERBS_MIN_REGION)
		return cc_error(-ENODEV, "the queues or regions of %s are too small",
				cc_verbs_name(device));
	return 0;
}

static int read_gids(struct cc_verbs *verbs, struct cc_verbs_device *device)
{
	ssize_t count;

	device->gids = calloc(MAX_GIDS, sizeof(*device->gids));
	if (!device->gids)
		return cc_system_error("allocate a GID table");
	count = verbs->ibv.query_gid_table(device->context, device->gids, MAX_GIDS, 0,
					   sizeof(*device->gids));
	if (count < 0) {
		errno = -count;
		return cc_system_error("read the GIDs of %s", cc_verbs_name(device));
	}
	device->ngids = count;
	return 0;
}

/* After a failure it stays on the list, until close_idle_devices(). */
static struct cc_verbs_device *open_device(struct cc_verbs *verbs, struct ibv_device *listed)
{
	struct cc_verbs_device *device;

	if (listed->transport_type != IBV_TRANSPORT_IB)
		return cc_error(NULL, "%s is neither InfiniBand nor RoCE", listed->name);
	device = calloc(1, sizeof(*device));
	if (!device)
		return cc_error(NULL, "no memory was left for %s", listed->name);
	device->command_fd.fd = -1;
	device->event_fd.fd = -1;
	LIST_INSERT_HEAD(&verbs->devices, device, link);
	if (open_context(verbs, device, listed) || read_limits(verbs, device) ||
	    read_gids(verbs, device))
		return NULL;
	device->pd = verbs->ibv.alloc_pd(device->context);
	if (device->pd)
		return device;
	cc_explain_errno("allocate a protection domain on %s", listed->name);
	return NULL;
}

static void close_idle_devices(struct cc_verbs *verbs, bool inherited)
{
	struct cc_verbs_device *device, *next;

	for (device = LIST_FIRST(&verbs->devices); device; device = next) {
		bool used = false;

		next = LIST_NEXT(device, link);
		for (unsigned int i = 0; i < verbs->nports; i++)
			used |= verbs->ports[i].device == device;
		if (!used)
			close_device(verbs, device, inherited);
	}
}

static int standing_of(const struct cc_verbs_port *port)
{
	return port->addressed * CC_VERBS_FABRICS + (int)port->fabric;
}

static void offer_port(struct cc_verbs *verbs, const struct cc_verbs_port *port)
{
	if (verbs->nports && standing_of(port) < standing_of(verbs->ports))
		return;
	if (verbs->nports && standing_of(port) > standing_of(verbs->ports))
		verbs->nports = 0;
	if (verbs->nports < CC_VERBS_MAX_PORTS)
		verbs->ports[verbs->nports++] = *port;
}

static bool is_link_local(const union ibv_gid *gid)
{
	return gid->raw[0] == 0xfe && (gid->raw[1] & 0xc0) == 0x80;
}

static enum search examine_port(struct cc_verbs *verbs, struct cc_verbs_port *port)
{
	const struct ibv_gid_entry *gid;

	if (verbs->ibv.query_port(port->device->context, port->number, &port->attr) ||
	    port->attr.state != IBV_PORT_ACTIVE || !port->attr.max_msg_sz) {
		cc_explain("%s:%u is not active", cc_verbs_name(port->device), port->number);
		return NONE_ACTIVE;
	}
	gid = cc_verbs_choose_gid(port, verbs->gid_index, NULL);
	if (gid) {
		port->fabric = cc_verbs_fabric_of(gid);
		port->addressed = port->fabric == CC_VERBS_INFINIBAND || !is_link_local(&gid->gid);
		offer_port(verbs, port);
	} else {
		cc_explain("%s:%u has no GID", cc_verbs_name(port->device), port->number);
	}
	return NONE_WITH_GID;
}

static enum search examine_device(struct cc_verbs *verbs, struct ibv_device *const *all,
				  struct ibv_device *listed)
{
	enum search reached = NONE_NAMED;
	struct cc_verbs_device *device;

	if (cc_verbs_preference(all, listed->name, 0) < 0)
		return NONE_NAMED;
	device = open_device(verbs, listed);
	if (!device)
		return NONE_ACTIVE;
	for (unsigned int number = 1; number <= device->nports; number++) {
		struct cc_verbs_port port = { .device = device, .number = number };

		port.preference = cc_verbs_preference(all, listed->name, number);
		if (port.preference >= 0)
			reached = max_size(reached, examine_port(verbs, &port));
	}
	return reached;
}

static int explain_no_port(const struct cc_verbs *verbs, enum search reached)
{
	const char *list = cc_setting(CC_SETTING_RDMA_DEVICES);

	if (reached == NONE_NAMED && list)
		return cc_error(*list == '^' ? -ENODEV : -EINVAL,
				"%s is \"%.64s\", which leaves none of this host's RDMA ports",
				cc_settings[CC_SETTING_RDMA_DEVICES].name, list);
	if (reached == NONE_NAMED)
		return cc_error(-ENODEV, "no RDMA device has a port");
	if (reached == NONE_WITH_GID && verbs->gid_index >= 0)
		return cc_error(-EINVAL, "%s is %d, but no active RDMA port has that GID",
				cc_settings[CC_SETTING_GID_INDEX].name, verbs->gid_index);
	return cc_error(-ENODEV, "no RDMA port can be used: %s", cc_error_text());
}

/* Hosts that are alike must give a plane the same port, whatever order the kernel lists them in. */
static int compare_ports(const void *left, const void *right)
{
	const struct cc_verbs_port *a = left, *b = right;
	int order;

	if (a->preference != b->preference)
		return a->preference - b->preference;
	order = strverscmp(cc_verbs_name(a->device), cc_verbs_name(b->device));
	return order ?: a->number - b->number;
}

static int find_ports(struct cc_verbs *verbs)
{
	struct ibv_device **all = verbs->ibv.get_device_list(NULL);
	struct cc_saved_error saved = cc_save_error();
	enum search reached = NONE_NAMED;
	bool any = all && *all;

	for (int i = 0; any && all[i]; i++)
		reached = max_size(reached, examine_device(verbs, all, all[i]));
	if (all)
		verbs->ibv.free_device_list(all);
	if (!any)
		return cc_error(-ENODEV, "libibverbs has no device, or lacks its provider");
	if (!verbs->nports)
		return explain_no_port(verbs, reached);
	qsort(verbs->ports, verbs->nports, sizeof(verbs->ports[0]), compare_ports);
	close_idle_devices(verbs, false);
	cc_restore_error(&saved);
	return 0;
}

int cc_verbs_open(struct cc_verbs **opened)
{
	struct cc_verbs *verbs = aligned_alloc(CC_LINE, sizeof(*verbs));
	int err;

	if (!verbs)
		return cc_system_error("allocate the verbs transport");
	memset(verbs, 0, sizeof(*verbs));
	err = cc_verbs_read_settings(&verbs->gid_index);
	err = err ?: cc_verbs_load(&verbs->ibv);
	err = err ?: find_ports(verbs);
	if (err)
		cc_verbs_close(verbs, false);
	else
		*opened = verbs;
	return err;
}

void cc_verbs_close(struct cc_verbs *verbs, bool inherited)
{
	if (!verbs)
		return;
	verbs->nports = 0;
	close_idle_devices(verbs, inherited);
	free(verbs);
}

struct cc_verbs_counters cc_verbs_count(const struct cc_verbs *verbs)
{
	return (struct cc_verbs_counters){
		.requests = READ_ONCE(verbs->counters.requests),
		.completions = READ_ONCE(verbs->counters.completions),
		.bytes = READ_ONCE(verbs->counters.bytes),
		.direct_bytes = READ_ONCE(verbs->counters.direct_bytes),
	};
}

void cc_verbs_describe(const struct cc_verbs *verbs, char *text, size_t size)
{
	size_t used = 0;

	for (unsigned int i = 0; i < verbs->nports && used < size; i++) {
		const struct cc_verbs_port *port = &verbs->ports[i];

		used += snprintf(text + used, size - used, "%s%s:%u (%s, GID %u, MTU %u)",
				 i ? ", " : "", cc_verbs_name(port->device), port->number,
				 cc_verbs_fabric_name(port->fabric),
				 cc_verbs_choose_gid(port, verbs->gid_index, NULL)->gid_index,
				 128U << port->attr.active_mtu);
	}
}
