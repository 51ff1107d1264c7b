// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "channel/progress.h"
#include "channel/tcp/transfer.h"
#include "channel/uring.h"

/* In one move, so that other streams get the lock. */
#define MAX_READS 4

static void record_error(struct cc_wire *wire, int err, const char *cause)
{
	if (wire->error)
		return;
	wire->error = err;
	wire->error_time = cc_run_time();
	wire->cause = cause ? strdup(cause) : NULL;
	cc_wire_break(wire, err);
}

void cc_wire_fail(struct cc_wire *wire, int err)
{
	cc_connection_lock(wire->connection);
	record_error(wire, err, cc_error_text());
	cc_connection_unlock(wire->connection);
}

static void notice_departure(struct cc_wire *wire)
{
	record_error(wire, -ECONNRESET, "the peer has gone");
}

static const char *describe_break(int err)
{
	if (err == -EPROTO)
		return "it sent more than it had credit for";
	return err == -EFAULT ? "a buffer has a bad address" : NULL;
}

/* What a peer has sent is looked for after its departure, which would follow that. */
static enum cc_presence read_presence(const struct cc_wire *wire)
{
	return cc_user_presence(wire->user, wire->peer);
}

static bool check_open(struct cc_wire *wire, bool receives)
{
	struct cc_connection *connection = wire->connection;
	bool hopeless;

	if (likely(cc_connection_state(connection) == CC_OPEN)) {
		wire->pair = connection->pair;
		return !wire->error;
	}
	hopeless = read_presence(wire) != CC_PRESENT && !READ_ONCE(connection->is_promised);
	cc_connection_lock(connection);
	if (cc_connection_state(connection) == CC_CLOSED)
		record_error(wire, connection->ended[receives], connection->cause);
	else if (hopeless)
		notice_departure(wire);
	cc_connection_unlock(connection);
	if (!receives && !wire->error && !xchg(&connection->is_wanted, true))
		cc_progress_kick();
	return false;
}

bool cc_wire_open(struct cc_wire *wire)
{
	return check_open(wire, false);
}

/*
 * A peer's card has all its data before it goes. A socket ends after a dead peer's last byte, but
 * outlasts a communicator that was destroyed.
 */
static void find_end_of_data(struct cc_wire *wire, enum cc_presence presence, bool dry)
{
	if (wire->pair ? dry : wire->has_echo)
		notice_departure(wire);
	else if (!wire->pair && presence == CC_LEFT)
		cc_wire_ask_for_echo(wire);
}

static void conclude(struct cc_transfer *transfer, enum cc_presence presence, bool dry)
{
	struct cc_wire *wire = transfer->wire;
	struct cc_connection *connection = wire->connection;
	/* Credit comes the other way. */
	int ended = connection->ended[transfer->receives] ?: connection->ended[true];

	if (transfer->receives)
		cc_wire_return_credit(wire);
	if (transfer->moved) {
		if (unlikely(wire->armed))
			cc_wire_set_armed(wire,
					  wire->armed & (transfer->receives ? POLLOUT : POLLIN));
	} else if (unlikely(wire->broken)) {
		record_error(wire, wire->broken, describe_break(wire->broken));
	} else if (unlikely(ended)) {
		record_error(wire, ended, connection->cause);
	} else if (unlikely(presence != CC_PRESENT)) {
		if (transfer->receives)
			find_end_of_data(wire, presence, dry);
		else
			notice_departure(wire);
	}
}

static enum cc_reading read_as_caller(struct cc_connection *connection,
				      struct cc_transfer *transfer)
{
	cc_tally(connection->reads, 1);
	return cc_connection_read(connection, transfer, true);
}

/* Returns whether the connection has nothing more. */
static bool receive(struct cc_transfer *transfer)
{
	enum cc_reading reading = CC_READ_SOME;

	for (int i = 0; reading == CC_READ_SOME && i < MAX_READS; i++) {
		if (!cc_take_parked(transfer) || transfer->wire->broken)
			return false;
		reading = read_as_caller(transfer->wire->connection, transfer);
	}
	return reading == CC_READ_ALL;
}

static void send_more(struct cc_transfer *transfer)
{
	struct cc_wire *wire = transfer->wire;

	if (unlikely(!cc_wire_credit(wire)))
		read_as_caller(wire->connection, NULL);
	cc_connection_write(transfer);
	/* It costs no system call, and keeps the progress thread from waking for completions. */
	if (wire->pair)
		read_as_caller(wire->connection, NULL);
	if (unlikely(!cc_wire_credit(wire)) && !transfer->moved && !wire->out.ahead)
		cc_wire_ask_for_credit(wire);
}

void cc_transfer_move(struct cc_transfer *transfer)
{
	struct cc_wire *wire = transfer->wire;
	enum cc_presence presence = read_presence(wire);
	bool dry = false;

	transfer->moved = 0;
	if (!check_open(wire, transfer->receives))
		return;
	cc_connection_lock(wire->connection);
	if (transfer->receives)
		dry = receive(transfer);
	else if (!wire->broken)
		send_more(transfer);
	conclude(transfer, presence, dry);
	cc_connection_unlock(wire->connection);
}

/* The transfers of one submission. It has at most one write and one read for a connection. */
struct batch {
	unsigned int count;
	struct entry {
		struct cc_transfer *transfer;
		bool unlocks;
		bool submitted;
		int result;
		struct cc_request request;
	} entries[CC_MAX_TRANSFERS];
};

/* It holds other locks, and so cannot wait for this one. */
static bool join_batch(struct batch *batch, struct cc_transfer *transfer)
{
	struct cc_wire *wire = transfer->wire;
	struct entry *entry;
	bool unlocks = true;

	if (cc_connection_state(wire->connection) != CC_OPEN || wire->error ||
	    read_presence(wire) != CC_PRESENT)
		return false;
	for (entry = batch->entries; entry < batch->entries + batch->count; entry++) {
		if (entry->transfer->wire->connection != wire->connection)
			continue;
		if (entry->transfer->receives == transfer->receives)
			return false;
		unlocks = false;
	}
	if (unlocks && pthread_mutex_trylock(&wire->connection->lock))
		return false;
	if (wire->broken || !(transfer->receives || cc_wire_credit(wire))) {
		if (unlocks)
			cc_connection_unlock(wire->connection);
		return false;
	}
	entry->transfer = transfer;
	entry->unlocks = unlocks;
	batch->count++;
	return true;
}

static bool prepare(struct entry *entry)
{
	struct cc_transfer *transfer = entry->transfer;
	struct cc_connection *connection = transfer->wire->connection;

	transfer->moved = 0;
	if (!transfer->receives)
		return cc_prepare_write(&entry->request, transfer);
	if (!cc_take_parked(transfer))
		return false;
	cc_tally(connection->reads, 1);
	return cc_prepare_read(&entry->request, connection, transfer, true);
}

static void finish(struct batch *batch, bool receives)
{
	for (struct entry *entry = batch->entries; entry < batch->entries + batch->count; entry++) {
		ssize_t carried;

		if (!entry->submitted || entry->transfer->receives != receives)
			continue;
		carried = cc_connection_carried(entry->request.connection, entry->result, receives);
		(receives ? cc_finish_read : cc_finish_write)(&entry->request, carried);
	}
}

/* None of the requests waits, so the kernel holds none of the caller's memory afterwards. */
static bool run_batch(struct batch *batch, struct cc_uring *uring)
{
	struct entry *entry, *end = batch->entries + batch->count;
	unsigned int count = 0;
	bool works;

	for (entry = batch->entries; entry < end; entry++) {
		entry->submitted = prepare(entry);
		entry->result = -EAGAIN;
		if (entry->submitted)
			cc_uring_add_transfer(uring, entry->request.connection->socket.fd,
					      &entry->request.message, entry->transfer->receives,
					      &entry->result);
		count += entry->submitted;
	}
	works = !count || cc_uring_run(uring, count);
	finish(batch, false);
	finish(batch, true);
	for (entry = batch->entries; entry < end; entry++)
		conclude(entry->transfer, CC_PRESENT, false);
	for (entry = batch->entries; entry < end; entry++)
		if (entry->unlocks)
			cc_connection_unlock(entry->transfer->wire->connection);
	return works;
}

bool cc_transfers_move(struct cc_transfer *transfers, unsigned int count, struct cc_uring *uring)
{
	bool batched[CC_MAX_TRANSFERS], works;
	struct batch batch;

	batch.count = 0;
	for (unsigned int i = 0; i < count; i++)
		batched[i] = join_batch(&batch, &transfers[i]);
	works = run_batch(&batch, uring);
	for (unsigned int i = 0; i < count; i++)
		if (!batched[i])
			cc_transfer_move(&transfers[i]);
	return works;
}

size_t cc_wire_write(struct cc_wire *wire, const void *from, size_t bytes,
		     const struct cc_verbs_region *own, uint64_t to, uint32_t key)
{
	ssize_t taken;

	cc_connection_lock(wire->connection);
	taken = cc_verbs_write(wire->pair, from, bytes, own, to, key);
	wire->out.request = cc_verbs_last_request(wire->pair);
	if (taken < 0)
		record_error(wire, taken, cc_error_text());
	read_as_caller(wire->connection, NULL);
	cc_connection_unlock(wire->connection);
	return taken < 0 ? 0 : taken;
}

void cc_wire_halt(struct cc_wire *wire)
{
	cc_connection_lock(wire->connection);
	cc_verbs_halt(wire->pair);
	cc_connection_unlock(wire->connection);
}

bool cc_wire_is_flushed(struct cc_wire *wire)
{
	bool gone = read_presence(wire) != CC_PRESENT, flushed;
	int status;

	if (!wire->pair)
		return true;
	if (wire->error)
		return gone;
	cc_connection_lock(wire->connection);
	status = cc_verbs_flush(wire->pair);
	/* Later requests may be another communicator's. */
	flushed = cc_verbs_look(wire->pair).completed >= wire->out.request;
	if (flushed)
		cc_wire_set_armed(wire, wire->armed & POLLIN);
	else if (status < 0)
		record_error(wire, status, cc_error_text());
	cc_connection_unlock(wire->connection);
	/* It may have had all that it needed, and left before its card acknowledged that. */
	return flushed || gone;
}

void cc_wire_await(struct cc_wire *wire, bool receives)
{
	struct cc_connection *connection = wire->connection;

	cc_connection_lock(connection);
	cc_wire_set_armed(wire, wire->armed | (receives ? POLLIN : POLLOUT));
	WRITE_ONCE(connection->reads_when_armed, connection->reads);
	connection->is_newly_armed = true;
	cc_connection_unlock(connection);
}
