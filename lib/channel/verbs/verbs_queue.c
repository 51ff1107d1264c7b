// SPDX-License-Identifier: MIT
/* Work requests, their completions, and the errors that those bring. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "channel/verbs/verbs_queue.h"

#define BATCH 16
/* Sends count from 1. A failed completion has a valid id, but no valid opcode. */
#define RECEIVE_ID 0

static void count(uint64_t *counter, uint64_t amount)
{
	if (amount)
		__atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

void cc_verbs_fail(struct cc_verbs_pair *pair, int err)
{
	if (pair->cause_known)
		return;
	pair->error = err;
	pair->cause_known = true;
	pair->explanation = cc_save_error();
}

int cc_verbs_status(const struct cc_verbs_pair *pair)
{
	if (unlikely(pair->error))
		cc_restore_error(&pair->explanation);
	return pair->error;
}

static __cold void fail_in_device(struct cc_verbs_pair *pair, const char *action, int code)
{
	errno = code;
	cc_explain_errno("%s on %s", action, cc_verbs_name(pair->port->device));
	cc_verbs_fail(pair, -EIO);
}

char *cc_verbs_stage(struct cc_verbs_pair *pair, size_t bytes)
{
	size_t size = pair->staging.size;
	uint64_t start = pair->staged;

	if ((start & (size - 1)) + bytes > size)
		start = align_up(start, size);
	if (start + bytes - pair->unstaged > size)
		return NULL;
	pair->staged = align_up(start + bytes, CC_LINE);
	return pair->staging.base + (start & (size - 1));
}

/*
 * Only a completion frees the queue's slots and the staging buffer. Nothing waits for either before
 * half of it is in use, so a completion for each half is enough.
 */
static bool must_signal(const struct cc_verbs_pair *pair)
{
	return pair->posted + 1 - pair->signaled >= pair->send_depth / 2 ||
	       pair->staged - pair->staged_at_signal >= pair->staging.size / 2;
}

bool cc_verbs_post(struct cc_verbs_pair *pair, const struct cc_verbs_request *request)
{
	struct cc_verbs_counters *counters = &pair->verbs->counters;
	bool signaled = request->signaled || must_signal(pair);
	struct ibv_sge piece = { (uintptr_t)request->data, request->bytes,
				 request->mr ? request->mr->lkey : 0 };
	struct ibv_send_wr *refused, work = {
		.wr_id = pair->posted + 1,
		.sg_list = &piece,
		/* To some devices a piece of no bytes is one of 2 GiB. */
		.num_sge = !!request->bytes,
		.opcode = request->rings ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
		.send_flags = (signaled ? IBV_SEND_SIGNALED : 0) |
			      (request->bytes && !request->mr ? IBV_SEND_INLINE : 0),
		.wr.rdma = { request->to, request->key },
	};
	uint32_t doorbell = htonl(request->doorbell);
	int code;

	memcpy(&work.imm_data, &doorbell, sizeof(doorbell));
	code = ibv_post_send(pair->qp, &work, &refused);
	if (unlikely(code)) {
		fail_in_device(pair, "post a write", code);
		return false;
	}
	pair->staged_after[++pair->posted % CC_VERBS_SEND_DEPTH] = pair->staged;
	if (request->bytes)
		pair->last_with_data = pair->posted;
	if (signaled) {
		pair->signaled = pair->posted;
		pair->staged_at_signal = pair->staged;
	}
	count(&counters->requests, 1);
	count(&counters->completions, signaled);
	count(&counters->bytes, request->bytes);
	count(&counters->direct_bytes, request->rings ? 0 : request->bytes);
	return true;
}

/* A write with immediate data uses up a receive, but none of its memory. */
void cc_verbs_post_receives(struct cc_verbs_pair *pair, unsigned int wanted)
{
	struct ibv_recv_wr chain[BATCH], *refused;

	while (wanted && !pair->error) {
		unsigned int length = min_size(wanted, BATCH);
		int code;

		for (unsigned int i = 0; i < length; i++)
			chain[i] = (struct ibv_recv_wr){ RECEIVE_ID, .next = &chain[i + 1] };
		chain[length - 1].next = NULL;
		code = ibv_post_recv(pair->qp, chain, &refused);
		if (unlikely(code))
			fail_in_device(pair, "post a receive", code);
		wanted -= length;
	}
}

static void complete_up_to(struct cc_verbs_pair *pair, uint64_t id)
{
	if (id <= pair->completed || id > pair->posted)
		return;
	pair->completed = id;
	pair->unstaged = pair->staged_after[id % CC_VERBS_SEND_DEPTH];
}

static int error_for(enum ibv_wc_status status, const char **meaning)
{
	switch (status) {
	case IBV_WC_RETRY_EXC_ERR:
	case IBV_WC_RESP_TIMEOUT_ERR:
		*meaning = "the peer has gone, or cannot be reached";
		return -ECONNRESET;
	case IBV_WC_WR_FLUSH_ERR:
	case IBV_WC_REM_OP_ERR:
	case IBV_WC_REM_ABORT_ERR:
		*meaning = "the connection has broken";
		return -ECONNRESET;
	case IBV_WC_REM_ACCESS_ERR:
		*meaning = "the peer has exited, or deregistered the memory that was written";
		return -ECONNRESET;
	case IBV_WC_RNR_RETRY_EXC_ERR:
	case IBV_WC_REM_INV_REQ_ERR:
	case IBV_WC_BAD_RESP_ERR:
		*meaning = "the peer broke the protocol";
		return -EPROTO;
	default:
		*meaning = "the device failed a request";
		return -EIO;
	}
}

static __cold void take_failure(struct cc_verbs_pair *pair, const struct ibv_wc *done)
{
	bool flushed = done->status == IBV_WC_WR_FLUSH_ERR;
	struct cc_saved_error saved;
	const char *meaning;
	int err = error_for(done->status, &meaning);

	if (pair->cause_known || (flushed && pair->error))
		return;
	/* Requests complete in order, so those before the culprit have arrived. */
	if (!flushed && done->wr_id != RECEIVE_ID)
		complete_up_to(pair, done->wr_id - 1);
	saved = cc_save_error();
	cc_explain("%s (%s: %s, vendor code %#x)", meaning, cc_verbs_name(pair->port->device),
		   pair->verbs->ibv.wc_status_str(done->status), done->vendor_err);
	cc_verbs_fail(pair, err);
	/* The two queues keep no order between them, so the cause may follow its effects. */
	pair->cause_known = !flushed;
	/* This call may yet succeed. */
	cc_restore_error(&saved);
}

static uint32_t doorbell_of(const struct ibv_wc *done)
{
	uint32_t doorbell;

	memcpy(&doorbell, &done->imm_data, sizeof(doorbell));
	return ntohl(doorbell);
}

void cc_verbs_poll(struct cc_verbs_pair *pair,
		   void (*answer)(struct cc_verbs_pair *pair, uint32_t doorbell))
{
	struct ibv_wc batch[BATCH];
	int taken;

	do {
		unsigned int receives = 0;

		taken = ibv_poll_cq(pair->cq, BATCH, batch);
		for (const struct ibv_wc *done = batch; done - batch < taken; done++) {
			pair->events++;
			if (unlikely(done->status != IBV_WC_SUCCESS)) {
				take_failure(pair, done);
			} else if (done->wr_id != RECEIVE_ID) {
				complete_up_to(pair, done->wr_id);
			} else if (likely(done->opcode == IBV_WC_RECV_RDMA_WITH_IMM)) {
				answer(pair, doorbell_of(done));
				receives++;
			} else {
				cc_verbs_fail(pair, cc_error(-EPROTO, "the peer sent no doorbell"));
			}
		}
		/* Before any request can give credit for them, or spend the credit they brought. */
		cc_verbs_post_receives(pair, receives);
	} while (taken == BATCH);
	if (unlikely(taken < 0))
		fail_in_device(pair, "poll for completions", EIO);
}

int cc_verbs_arm(struct cc_verbs_pair *pair)
{
	const struct cc_verbs_library *ibv = &pair->verbs->ibv;
	struct ibv_cq *cq;
	void *context;

	while (!ibv->get_cq_event(pair->channel, &cq, &context))
		ibv->ack_cq_events(cq, 1);
	/* It reports only later completions. The caller's next call takes the earlier ones. */
	if (errno == EAGAIN)
		errno = ibv_req_notify_cq(pair->cq, 0);
	if (!errno)
		return pair->channel_fd.fd;
	cc_explain_errno("wait for completions on %s", cc_verbs_name(pair->port->device));
	return -EIO;
}
