/* SPDX-License-Identifier: MIT */
/* The library, devices and ports behind verbs.h. */
#ifndef CC_CHANNEL_VERBS_PORTS_H
#define CC_CHANNEL_VERBS_PORTS_H

#include <infiniband/verbs.h>

#include "base/process.h"
#include "channel/verbs/verbs.h"

#define CC_VERBS_MAX_PORTS 16
/* What a device must allow: requests in a queue, and bytes in a region. */
#define CC_VERBS_MIN_DEPTH 8
#define CC_VERBS_MIN_REGION (8 * CC_KIB)

/* Sparse does not take "typeof(function) *" for a pointer to a function. */
#define POINTER_TO(function) typeof((void)0, (function))

/* The calls that are not inline in the header. */
struct cc_verbs_library {
	POINTER_TO(ibv_is_fork_initialized) is_fork_initialized;
	POINTER_TO(ibv_fork_init) fork_init;
	POINTER_TO(ibv_get_device_list) get_device_list;
	POINTER_TO(ibv_free_device_list) free_device_list;
	POINTER_TO(ibv_open_device) open_device;
	POINTER_TO(ibv_close_device) close_device;
	POINTER_TO(ibv_query_device) query_device;
	/* The exported call fills the fields up to the flags. */
	int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
	POINTER_TO(_ibv_query_gid_table) query_gid_table;
	POINTER_TO(ibv_alloc_pd) alloc_pd;
	POINTER_TO(ibv_dealloc_pd) dealloc_pd;
	POINTER_TO(ibv_reg_mr) reg_mr;
	POINTER_TO(ibv_dereg_mr) dereg_mr;
	POINTER_TO(ibv_create_comp_channel) create_comp_channel;
	POINTER_TO(ibv_destroy_comp_channel) destroy_comp_channel;
	POINTER_TO(ibv_create_cq) create_cq;
	POINTER_TO(ibv_destroy_cq) destroy_cq;
	POINTER_TO(ibv_get_cq_event) get_cq_event;
	POINTER_TO(ibv_ack_cq_events) ack_cq_events;
	POINTER_TO(ibv_create_qp) create_qp;
	POINTER_TO(ibv_modify_qp) modify_qp;
	POINTER_TO(ibv_destroy_qp) destroy_qp;
	POINTER_TO(ibv_wc_status_str) wc_status_str;
};

/* From the worst to the best. */
enum cc_verbs_fabric {
	CC_VERBS_ROCE_V1,
	CC_VERBS_INFINIBAND,
	CC_VERBS_ROCE_V2,
	CC_VERBS_FABRICS
};

struct cc_verbs_device {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct cc_fd command_fd, event_fd;
	uint64_t max_region;
	unsigned int max_depth;
	unsigned int nports;
	struct ibv_gid_entry *gids; /* of all its ports */
	unsigned int ngids;
	LIST_ENTRY(cc_verbs_device) link;
};

struct cc_verbs_port {
	struct cc_verbs_device *device;
	uint8_t number;
	enum cc_verbs_fabric fabric;
	bool addressed; /* it has more than the link-local GID of an unused Ethernet port */
	int preference; /* its place in COLLCOMM_RDMA_DEVICES */
	struct ibv_port_attr attr;
};

/* Only the counters change once it is open. */
struct cc_verbs {
	struct cc_verbs_library ibv;
	LIST_HEAD(, cc_verbs_device) devices;
	struct cc_verbs_port ports[CC_VERBS_MAX_PORTS]; /* all of one fabric */
	unsigned int nports;
	int gid_index; /* -1: any */
	struct cc_verbs_counters counters __aligned(CC_LINE);
};

struct cc_verbs_region {
	struct cc_verbs *verbs;
	struct ibv_mr *mr; /* on the first port's device */
};

static inline const char *cc_verbs_name(const struct cc_verbs_device *device)
{
	return device->context->device->name;
}

#endif
