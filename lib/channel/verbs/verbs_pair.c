// SPDX-License-Identifier: MIT
/* Makes, connects and destroys the ends of connections. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "channel/verbs/verbs_choice.h"
#include "channel/verbs/verbs_library.h"
#include "channel/verbs/verbs_queue.h"
#include "channel/verbs/verbs_region.h"
#include "channel/verbs/verbs_stream.h"

#define CARD_VERSION 1
#define MAX_24_BITS 0xffffff
#define MAX_UNICAST_LID 0xbfff
/* A peer is lost after 7 tries of 4.096 us << 19, or 15 s: an outage must not pass for a death. */
#define ACK_TIMEOUT 19
/* Not 7, which to Soft-RoCE means for ever. */
#define RETRIES 6
/* Credits keep a receive ready. These only bound the wait if a peer breaks its word. */
#define RNR_RETRIES 6
#define RNR_TIMER_640_US 12
#define HOP_LIMIT 64
/* On RoCE the kernel looks for the peer's MAC address, and gives up after a second. */
#define ARP_TRIES 8

/* Little-endian, as every host is that the library builds for. */
struct card {
	uint8_t version;
	uint8_t fabric;
	uint8_t mtu;
	uint8_t needs_grh;
	uint16_t lid;
	uint16_t receives;
	uint32_t qp_number;
	uint32_t first_psn;
	uint32_t max_message;
	uint32_t ring_key;
	uint64_t ring_address;
	uint64_t ring_size;
	union ibv_gid gid;
};

_Static_assert(sizeof(struct card) <= sizeof(struct cc_verbs_card), "the card must fit");

static const char *device_name(const struct cc_verbs_pair *pair)
{
	return cc_verbs_name(pair->port->device);
}

/* Small enough that some fifty pairs fit under the limit on pinned memory. */
static size_t choose_ring_size(const struct cc_verbs_device *device)
{
	size_t size = min_size(CC_VERBS_MAX_RING, device->max_region - CC_VERBS_OVERHANG);
	struct rlimit limit;

	if (!getrlimit(RLIMIT_MEMLOCK, &limit))
		size = min_size(size, limit.rlim_cur / 128);
	return rounddown_pow_of_two(max_size(size, CC_VERBS_MIN_RING));
}

static int make_buffer(struct cc_verbs_pair *pair, struct cc_verbs_buffer *buffer, size_t size,
		       size_t overhang, int access)
{
	size_t mapped = size + overhang;
	void *base = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		return cc_system_error("allocate a ring");
	*buffer = (struct cc_verbs_buffer){ .base = base, .size = size, .mapped = mapped };
	/* A fork would have to copy pinned pages at once. */
	if (madvise(base, mapped, MADV_DONTFORK))
		return cc_system_error("keep a ring from children");
	return cc_verbs_pin(pair->verbs, pair->port->device, base, mapped, access, &buffer->mr);
}

static void free_buffer(struct cc_verbs_pair *pair, struct cc_verbs_buffer *buffer)
{
	if (buffer->mr)
		pair->verbs->ibv.dereg_mr(buffer->mr);
	if (buffer->base)
		munmap(buffer->base, buffer->mapped);
	*buffer = (struct cc_verbs_buffer){};
}

/* Where windows have taken most of the limit, small rings are better than none. */
static int make_buffers(struct cc_verbs_pair *pair)
{
	const int remote = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

	for (size_t size = choose_ring_size(pair->port->device);; size /= 2) {
		/* Pinning for reading alone may leave the device with the shared page of zeros. */
		int err = make_buffer(pair, &pair->staging, size, 0, IBV_ACCESS_LOCAL_WRITE);

		err = err ?: make_buffer(pair, &pair->in.ring, size, CC_VERBS_OVERHANG, remote);
		if (err != -ENOMEM || size == CC_VERBS_MIN_RING)
			return err;
		free_buffer(pair, &pair->in.ring);
		free_buffer(pair, &pair->staging);
	}
}

static int make_channel(struct cc_verbs_pair *pair)
{
	int err;

	cc_process_lock();
	pair->channel = pair->verbs->ibv.create_comp_channel(pair->port->device->context);
	if (pair->channel)
		err = cc_verbs_adopt_fd(&pair->channel_fd, &pair->channel->fd);
	else
		err = cc_system_error("create a completion channel on %s", device_name(pair));
	cc_process_unlock();
	if (!err && fcntl(pair->channel_fd.fd, F_SETFL, O_NONBLOCK))
		return cc_system_error("set up a completion channel");
	return err;
}

static int make_queues(struct cc_verbs_pair *pair)
{
	const struct cc_verbs_device *device = pair->port->device;
	unsigned int receive_depth = min_size(CC_VERBS_RECEIVE_DEPTH, device->max_depth);

	pair->send_depth = min_size(CC_VERBS_SEND_DEPTH, device->max_depth);
	pair->in.receives = receive_depth - CC_VERBS_SPARE_RECEIVES;
	/* After an error every request completes, whether it asked to or not. */
	pair->cq = pair->verbs->ibv.create_cq(device->context, pair->send_depth + receive_depth,
					      NULL, pair->channel, 0);
	if (!pair->cq)
		return cc_verbs_pin_error(device, "create a completion queue");
	/* A device tells how much it can send inline only by refusing more. */
	for (uint32_t wanted = CC_VERBS_MAX_INLINE;; wanted = wanted > 32 ? wanted / 2 : 0) {
		struct ibv_qp_init_attr attr = {
			.send_cq = pair->cq,
			.recv_cq = pair->cq,
			.cap.max_send_wr = pair->send_depth,
			.cap.max_recv_wr = receive_depth,
			.cap.max_send_sge = 1,
			.cap.max_recv_sge = 1,
			.cap.max_inline_data = wanted,
			.qp_type = IBV_QPT_RC,
		};

		pair->qp = pair->verbs->ibv.create_qp(device->pd, &attr);
		if (pair->qp) {
			pair->max_inline = min_size(attr.cap.max_inline_data, CC_VERBS_MAX_INLINE);
			return 0;
		}
		if (!wanted)
			return cc_verbs_pin_error(device, "create a queue pair");
	}
}

static int modify(struct cc_verbs_pair *pair, struct ibv_qp_attr *attr, int mask,
		  const char *action)
{
	int tries = 0;

	do
		errno = pair->verbs->ibv.modify_qp(pair->qp, attr, IBV_QP_STATE | mask);
	while (errno == ETIMEDOUT && ++tries < ARP_TRIES);
	if (!errno)
		return 0;
	return cc_system_error("%s on %s:%u with GID %u", action, device_name(pair),
			       pair->port->number, pair->gid->gid_index);
}

/* The receives are there before the peer can know of them. */
static int initialize(struct cc_verbs_pair *pair)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = pair->port->number,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
	};
	int err = modify(pair, &attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
			 "set up a queue pair");

	if (err)
		return err;
	cc_verbs_post_receives(pair, pair->in.receives + CC_VERBS_SPARE_RECEIVES);
	return cc_verbs_status(pair);
}

static bool needs_grh(const struct cc_verbs_port *port)
{
	return port->fabric != CC_VERBS_INFINIBAND || port->attr.flags & IBV_QPF_GRH_REQUIRED;
}

static void write_card(const struct cc_verbs_pair *pair, struct cc_verbs_card *mine)
{
	struct card card = {
		.version = CARD_VERSION,
		.fabric = pair->port->fabric,
		.mtu = pair->port->attr.active_mtu,
		.needs_grh = needs_grh(pair->port),
		.lid = pair->port->attr.lid,
		.receives = pair->in.receives,
		.qp_number = pair->qp->qp_num,
		.first_psn = pair->first_psn,
		.max_message = pair->port->attr.max_msg_sz,
		.ring_key = pair->in.ring.mr->rkey,
		.ring_address = (uintptr_t)pair->in.ring.base,
		.ring_size = pair->in.ring.size,
		.gid = pair->gid->gid,
	};

	memset(mine, 0, sizeof(*mine));
	memcpy(mine, &card, sizeof(card));
}

int cc_verbs_prepare(struct cc_verbs *verbs, unsigned int plane, const struct sockaddr *local,
		     struct cc_verbs_pair **prepared, struct cc_verbs_card *mine)
{
	struct cc_verbs_pair *pair = calloc(1, sizeof(*pair));
	int err;

	if (!pair)
		return cc_system_error("allocate a queue pair");
	pair->verbs = verbs;
	pair->plane = plane;
	pair->port = &verbs->ports[plane % verbs->nports];
	pair->gid = cc_verbs_choose_gid(pair->port, verbs->gid_index, local);
	pair->channel_fd.fd = -1;
	/* So that late packets for an earlier pair of this number are not taken. */
	err = cc_random(&pair->first_psn, sizeof(pair->first_psn));
	pair->first_psn &= MAX_24_BITS;
	err = err ?: make_channel(pair);
	err = err ?: make_queues(pair);
	err = err ?: make_buffers(pair);
	err = err ?: initialize(pair);
	if (err) {
		cc_verbs_disconnect(pair, false);
		return err;
	}
	write_card(pair, mine);
	*prepared = pair;
	return 0;
}

static bool is_sound(const struct card *card)
{
	return card->version == CARD_VERSION && card->fabric < CC_VERBS_FABRICS &&
	       card->mtu >= IBV_MTU_256 && card->mtu <= IBV_MTU_4096 &&
	       card->lid <= MAX_UNICAST_LID && card->receives &&
	       card->receives <= CC_VERBS_RECEIVE_DEPTH - CC_VERBS_SPARE_RECEIVES &&
	       card->qp_number <= MAX_24_BITS && card->first_psn <= MAX_24_BITS &&
	       card->max_message && card->ring_size >= CC_VERBS_MIN_RING &&
	       card->ring_size <= CC_VERBS_MAX_RING && !(card->ring_size & (card->ring_size - 1)) &&
	       cc_fits(card->ring_address, card->ring_size + CC_VERBS_OVERHANG, UINT64_MAX);
}

static bool is_ipv4(const union ibv_gid *gid)
{
	struct in6_addr address;

	memcpy(&address, gid->raw, sizeof(address));
	return IN6_IS_ADDR_V4MAPPED(&address);
}

static int check_card(const struct cc_verbs_pair *pair, const struct card *card)
{
	if (!is_sound(card))
		return cc_error(-EPROTO, "the peer's description of its queue pair is malformed");
	if (card->fabric != pair->port->fabric)
		return cc_error(-ENETUNREACH,
				"%s is on %s and the peer on %s; set COLLCOMM_RDMA_DEVICES",
				device_name(pair), cc_verbs_fabric_name(pair->port->fabric),
				cc_verbs_fabric_name(card->fabric));
	if (card->fabric == CC_VERBS_ROCE_V2 && is_ipv4(&card->gid) != is_ipv4(&pair->gid->gid))
		return cc_error(-ENETUNREACH,
				"%s and the peer differ in IP version; set COLLCOMM_GID_INDEX",
				device_name(pair));
	return 0;
}

/* Within an InfiniBand subnet the LID is enough. */
static struct ibv_ah_attr path_to(const struct cc_verbs_pair *pair, const struct card *card)
{
	struct ibv_ah_attr path = { .dlid = card->lid, .port_num = pair->port->number };

	if (needs_grh(pair->port) || card->needs_grh ||
	    card->gid.global.subnet_prefix != pair->gid->gid.global.subnet_prefix) {
		path.is_global = 1;
		path.grh.dgid = card->gid;
		path.grh.sgid_index = pair->gid->gid_index;
		path.grh.hop_limit = HOP_LIMIT;
	}
	return path;
}

static int start_receiving(struct cc_verbs_pair *pair, const struct card *card)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = path_to(pair, card),
		.path_mtu = min_size(card->mtu, pair->port->attr.active_mtu),
		.dest_qp_num = card->qp_number,
		.rq_psn = card->first_psn,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = RNR_TIMER_640_US,
	};

	return modify(pair, &attr,
		      IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		      "reach the peer");
}

static int start_sending(struct cc_verbs_pair *pair)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = pair->first_psn,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.rnr_retry = RNR_RETRIES,
		.max_rd_atomic = 1,
	};

	return modify(pair, &attr,
		      IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			      IBV_QP_MAX_QP_RD_ATOMIC,
		      "start a queue pair");
}

int cc_verbs_connect(struct cc_verbs_pair *pair, const struct cc_verbs_card *theirs, bool second)
{
	struct card card;
	int err;

	memcpy(&card, theirs, sizeof(card));
	err = check_card(pair, &card);
	err = err ?: start_receiving(pair, &card);
	err = err ?: start_sending(pair);
	if (err)
		return err;
	/* A length of 2 GiB, which InfiniBand allows, is written as 0 on some devices. */
	pair->max_message = min_size(card.max_message, pair->port->attr.max_msg_sz);
	pair->max_message = min_size(pair->max_message, 1024 * CC_MIB);
	pair->out.address = card.ring_address;
	pair->out.key = card.ring_key;
	pair->out.size = card.ring_size;
	pair->out.receives = card.receives;
	pair->out.free_receives = card.receives;
	if (second)
		cc_verbs_greet(pair);
	return cc_verbs_status(pair);
}

void cc_verbs_halt(struct cc_verbs_pair *pair)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	pair->verbs->ibv.modify_qp(pair->qp, &attr, IBV_QP_STATE);
}

static void destroy(struct cc_verbs_pair *pair)
{
	const struct cc_verbs_library *ibv = &pair->verbs->ibv;

	if (pair->qp)
		ibv->destroy_qp(pair->qp);
	free_buffer(pair, &pair->in.ring);
	free_buffer(pair, &pair->staging);
	if (pair->cq)
		ibv->destroy_cq(pair->cq);
	if (!pair->channel)
		return;
	cc_process_lock();
	cc_verbs_disown_fd(&pair->channel_fd);
	ibv->destroy_comp_channel(pair->channel);
	cc_process_unlock();
}

void cc_verbs_disconnect(struct cc_verbs_pair *pair, bool inherited)
{
	/* A child has neither the buffers nor the descriptor. */
	if (pair && !inherited)
		destroy(pair);
	free(pair);
}
