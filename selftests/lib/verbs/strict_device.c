// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <dlfcn.h>
#include <string.h>

#include "strict_device.h"
#include "support/ranks.h"
#include "channel/verbs/verbs_library.h"

#define MAX_DEPTH 256

/* A card frees a slot only when a completion for it, or for a later one, has been polled. */
struct queues {
	struct ibv_qp_cap cap;
	unsigned int completion_slots;
	uint64_t posted, retired;
	struct {
		uint64_t id;
		bool signaled;
	} sends[MAX_DEPTH];
	unsigned int receives;
};

struct pretence pretence;
struct observations observed;

static struct cc_verbs_library real;
static struct ibv_context_ops real_ops;
static struct ibv_gid_entry hidden_gid;

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *work, struct ibv_send_wr **refused)
{
	struct queues *queues = qp->send_cq->cq_context;
	size_t bytes = work->num_sge ? work->sg_list->length : 0;
	bool signaled = work->send_flags & IBV_SEND_SIGNALED;

	CHECK(!work->next && work->num_sge <= queues->cap.max_send_sge);
	CHECK(bytes || !work->num_sge);
	CHECK(!pretence.max_message || bytes <= pretence.max_message);
	CHECK(!(work->send_flags & IBV_SEND_INLINE) || bytes <= queues->cap.max_inline_data);
	CHECK(queues->posted - queues->retired < queues->cap.max_send_wr);
	queues->sends[queues->posted % MAX_DEPTH].id = work->wr_id;
	queues->sends[queues->posted++ % MAX_DEPTH].signaled = signaled;
	observed.requests++;
	observed.inline_requests += !!(work->send_flags & IBV_SEND_INLINE);
	observed.signaled_requests += signaled;
	if (pretence.forged_doorbell)
		work->imm_data = htonl(pretence.forged_doorbell);
	return real_ops.post_send(qp, work, refused);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *work, struct ibv_recv_wr **refused)
{
	struct queues *queues = qp->recv_cq->cq_context;

	for (const struct ibv_recv_wr *each = work; each; each = each->next)
		CHECK(++queues->receives <= queues->cap.max_recv_wr);
	return real_ops.post_recv(qp, work, refused);
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *batch)
{
	struct queues *queues = cq->cq_context;
	int taken = real_ops.poll_cq(cq, most, batch);

	for (struct ibv_wc *done = batch; done - batch < taken; done++) {
		if (done->status != IBV_WC_SUCCESS) {
			/* The manual leaves it undefined. */
			done->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
		} else if (done->opcode & IBV_WC_RECV) {
			queues->receives--;
		} else {
			while (!queues->sends[queues->retired % MAX_DEPTH].signaled)
				queues->retired++;
			CHECK_EQ(queues->sends[queues->retired++ % MAX_DEPTH].id, done->wr_id);
		}
	}
	return taken;
}

static struct ibv_context *open_device(struct ibv_device *device)
{
	struct ibv_context *context = real.open_device(device);

	if (context) {
		real_ops = context->ops;
		context->ops.post_send = post_send;
		context->ops.post_recv = post_recv;
		context->ops.poll_cq = poll_cq;
	}
	return context;
}

static int query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	int err = real.query_device(context, attr);

	attr->max_qp_wr = pretence.max_depth ?: attr->max_qp_wr;
	attr->max_cqe = 2 * pretence.max_depth ?: attr->max_cqe;
	attr->max_mr_size = pretence.max_region ?: attr->max_mr_size;
	return err;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	int err = real.query_port(context, port, attr);

	attr->max_msg_sz = pretence.max_message ?: attr->max_msg_sz;
	if (pretence.smallest_mtu)
		attr->active_mtu = IBV_MTU_256;
	if (pretence.infiniband) {
		attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
		attr->lid = PRETENDED_LID;
		attr->flags = 0;
	}
	return err;
}

static ssize_t query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			       size_t most, uint32_t flags, size_t entry_size)
{
	ssize_t count = real.query_gid_table(context, entries, most, flags, entry_size);

	if (!pretence.infiniband)
		return count;
	CHECK(count > 1);
	hidden_gid = entries[1];
	entries[0].gid_type = IBV_GID_TYPE_IB;
	return 1;
}

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *start, size_t size, int access)
{
	CHECK(!pretence.max_region || size <= pretence.max_region);
	return real.reg_mr(pd, start, size, access);
}

static struct ibv_cq *create_cq(struct ibv_context *context, int slots, void *unused,
				struct ibv_comp_channel *channel, int vector)
{
	struct queues *queues = calloc(1, sizeof(*queues));

	CHECK(queues && (!pretence.max_depth || slots <= 2 * pretence.max_depth));
	queues->completion_slots = slots;
	return real.create_cq(context, slots, queues, channel, vector);
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct queues *queues = attr->send_cq->cq_context;
	size_t depth = max_size(attr->cap.max_send_wr, attr->cap.max_recv_wr);
	struct ibv_qp *qp;

	CHECK(depth <= (pretence.max_depth ?: MAX_DEPTH));
	CHECK(attr->cap.max_send_wr + attr->cap.max_recv_wr <= queues->completion_slots);
	if (pretence.no_inline && attr->cap.max_inline_data) {
		errno = EINVAL;
		return NULL;
	}
	/* Soft-RoCE would round these up. */
	queues->cap = attr->cap;
	qp = real.create_qp(pd, attr);
	attr->cap = queues->cap;
	return qp;
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_ah_attr *path = &attr->ah_attr;

	/* To run out of receives, even for a moment, is then an error. */
	attr->rnr_retry = 0;
	if (pretence.impatient)
		attr->timeout = 15;
	if (mask & IBV_QP_AV) {
		observed.device = qp->context->device->name;
		observed.gid_index = path->grh.sgid_index;
		observed.mtu = 128 << attr->path_mtu;
		CHECK_EQ(!pretence.infiniband, path->is_global);
	}
	if (mask & IBV_QP_AV && pretence.infiniband) {
		CHECK_EQ(PRETENDED_LID, path->dlid);
		path->is_global = 1;
		path->grh = (struct ibv_global_route){ .dgid = hidden_gid.gid,
						       .sgid_index = hidden_gid.gid_index,
						       .hop_limit = 1 };
	}
	return real.modify_qp(qp, attr, mask);
}

void *__real_dlsym(void *library, const char *symbol);

#define STAND_IN(symbol, name)           \
	{                                \
		symbol, &real.name, name \
	}

void *__wrap_dlsym(void *library, const char *symbol)
{
	static const struct {
		const char *symbol;
		void *real, *ours;
	} stand_ins[] = {
		STAND_IN("ibv_open_device", open_device),
		STAND_IN("ibv_query_device", query_device),
		STAND_IN("ibv_query_port", query_port),
		STAND_IN("_ibv_query_gid_table", query_gid_table),
		STAND_IN("ibv_reg_mr", reg_mr),
		STAND_IN("ibv_create_cq", create_cq),
		STAND_IN("ibv_create_qp", create_qp),
		STAND_IN("ibv_modify_qp", modify_qp),
	};
	void *found = __real_dlsym(library, symbol);

	for (size_t i = 0; found && i < ARRAY_SIZE(stand_ins); i++) {
		if (!strcmp(symbol, stand_ins[i].symbol)) {
			memcpy(stand_ins[i].real, &found, sizeof(found));
			return stand_ins[i].ours;
		}
	}
	return found;
}

/* Once for all tests: an emulated guest is slow to load the providers. */
static void __attribute__((constructor)) load_providers(void)
{
	struct cc_verbs *verbs;

	if (!cc_verbs_open(&verbs))
		cc_verbs_close(verbs, false);
}
