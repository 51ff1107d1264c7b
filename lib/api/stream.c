// SPDX-License-Identifier: MIT
#include <sched.h>

#include "api/entry.h"

static int check_handle(const struct collcomm_stream *stream)
{
	return stream ? cc_check_stream(stream) : cc_error(-EINVAL, "stream is NULL");
}

int collcomm_stream_create(struct collcomm_stream **stream)
{
	int err = stream ? 0 : cc_error(-EINVAL, "stream is NULL");

	if (!err) {
		*stream = NULL;
		err = cc_process_init();
	}
	if (err)
		return cc_report(__func__, err);
	*stream = cc_stream_create();
	if (!*stream)
		return cc_report(__func__, cc_error(-ENOMEM, "no memory for a stream"));
	return 0;
}

int collcomm_stream_query(struct collcomm_stream *stream)
{
	int err = check_handle(stream);
	uint64_t queued;

	if (err)
		return cc_report(__func__, err);
	queued = READ_ONCE(stream->queued);
	if (cc_stream_reached(stream, queued)) {
		err = cc_stream_status(stream, queued);
		return err ? cc_report(__func__, err) : 0;
	}
	/* A caller that polls may be keeping the proxy from its CPU. */
	sched_yield();
	return cc_error(-EAGAIN, "%s: work is still queued", __func__);
}

int collcomm_stream_synchronize(struct collcomm_stream *stream)
{
	int err = check_handle(stream) ?: cc_check_may_block();

	if (!err) {
		uint64_t queued = READ_ONCE(stream->queued);

		cc_stream_await(stream, queued);
		err = cc_stream_status(stream, queued);
	}
	return err ? cc_report(__func__, err) : 0;
}

int collcomm_stream_callback(struct collcomm_stream *stream, collcomm_callback_fn callback,
			     void *arg)
{
	int err = check_handle(stream) ?: cc_check_may_block();

	if (!err && !callback)
		err = cc_error(-EINVAL, "callback is NULL");
	err = err ?: cc_stream_add_callback(stream, callback, arg);
	return err ? cc_report(__func__, err) : 0;
}

int collcomm_stream_destroy(struct collcomm_stream *stream)
{
	int err = 0;

	if (!stream)
		return 0;
	if (stream->process == cc_process_token) {
		err = cc_check_may_block();
		if (err)
			return cc_report(__func__, err);
		cc_stream_await(stream, READ_ONCE(stream->queued));
		err = cc_stream_uncollected(stream);
	}
	cc_stream_put(stream);
	return err ? cc_report(__func__, err) : 0;
}
