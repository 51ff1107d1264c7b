// SPDX-License-Identifier: MIT
/* A message is a header and its data. The receiver checks the one before it takes the other. */
#include "comm/wait.h"
#include "message/remote_message.h"
#include "comm/passage.h"

static size_t move_more(struct cc_comm *comm, const struct cc_message *message,
			struct cc_remote_message *progress, struct cc_net_stream *stream)
{
	struct cc_transfer transfer = { stream, .receives = message->receives };
	size_t skip = progress->done, bytes = cc_message_span(message).size;
	size_t header_left = sizeof(progress->header) - min_size(skip, sizeof(progress->header));

	cc_add_piece(&transfer, &progress->header, sizeof(progress->header), &skip);
	if (!message->receives || !transfer.npieces)
		cc_add_piece(&transfer, message->data, bytes, &skip);
	cc_trace_mark(comm->traced);
	cc_net_move(comm->transport.net, &transfer, 1);
	progress->done += transfer.moved;
	if (transfer.moved)
		cc_note_transfers(comm, CC_MESSAGE_STREAM,
				  &(struct cc_passage){
					  stream,
					  transfer.moved - min_size(transfer.moved, header_left),
					  message->receives,
					  progress->done == sizeof(progress->header) + bytes },
				  1);
	return transfer.moved;
}

int cc_remote_message_step(struct cc_comm *comm, const struct cc_message *message,
			   struct cc_remote_message *progress, struct cc_obstacles *obstacles)
{
	struct cc_message_header *header = &progress->header;
	size_t bytes = cc_message_span(message).size;
	struct cc_net_stream *stream;
	int err = cc_find_net_stream(comm, message->peer, CC_MESSAGE_STREAM, &stream);

	if (!message->receives)
		*header = (struct cc_message_header){ message->count, message->dtype };
	while (!err && progress->done < sizeof(*header) + bytes &&
	       move_more(comm, message, progress, stream)) {
		cc_unstall(&progress->stall, obstacles);
		if (progress->done == sizeof(*header) &&
		    (header->count != message->count || header->dtype != message->dtype))
			return cc_fail_mismatch(comm, message, header->count,
						min_size(header->dtype, UINT8_MAX));
		if (progress->done < sizeof(*header) + bytes)
			err = cc_check_any_failure(comm);
	}
	if (err)
		return err;
	if (progress->done == sizeof(*header) + bytes &&
	    (message->receives || cc_net_stream_flush(stream))) {
		cc_tally(comm->counters.peer_bytes, message->receives ? bytes : 0);
		cc_link(comm, message->peer)->messages.remote[message->receives]++;
		return 0;
	}
	return cc_stall_on_stream(comm, &progress->stall, obstacles, stream, message->receives) ?:
		       cc_fail_departure(comm, message->peer, obstacles->diagnosis->deed);
}
