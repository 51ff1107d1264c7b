// SPDX-License-Identifier: GPL-2.0
/* The verbs transport alone, between two processes, on the devices of selftests/vm/roce.sh. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include "strict_device.h"
#include "support/harness.h"
#include "support/oracle.h"
#include "support/ranks.h"
#include "channel/verbs/verbs_rings.h"

#define ASSERT_ENDS(function, ...) \
	ASSERT_RANKS(.body = function, .nranks = 2, .no_init = true, __VA_ARGS__)
#define LONGEST (100 * CC_KIB)
#define NOBODY 65534

/* This process's end. */
static struct cc_verbs *verbs;
static struct cc_verbs_pair *pair;
static uint64_t sent, received;
static int self;
static bool armed;

/* What the streams carry: a stretch of this for each rank, over and over. Its length is prime. */
#define PERIOD 100003
static char oracle[PERIOD + 2 * LONGEST];

static void __attribute__((constructor)) fill_oracle(void)
{
	for (size_t i = 0; i < sizeof(oracle); i++)
		oracle[i] = mix(i % PERIOD, 1);
}

static char *stream_at(int rank, uint64_t position)
{
	return oracle + (position + 1000L * rank) % PERIOD;
}

static void connect_plane(struct rank *rank, unsigned int plane, const struct sockaddr *local)
{
	struct cc_verbs_card mine, cards[2];

	self = rank->rank;
	if (!verbs)
		CHECK_OK(cc_verbs_open(&verbs));
	CHECK_OK(cc_verbs_prepare(verbs, plane, local, &pair, &mine));
	gather_on_board(&mine, cards, sizeof(mine), rank);
	if (!self) {
		CHECK_OK(cc_verbs_connect(pair, &cards[1], false));
		CHECK_EQ(0, cc_verbs_send(pair, &(struct iovec){ oracle, 1 }, 1));
		CHECK_EQ(plane ? -EINVAL : 0, cc_verbs_write(pair, oracle, 1, NULL, 0, 0));
	}
	meet_all(rank);
	if (self)
		CHECK_OK(cc_verbs_connect(pair, &cards[0], true));
}

static void connect_ends(struct rank *rank)
{
	connect_plane(rank, 0, NULL);
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

/* Follows each try. No test spins, so a lost wake-up fails it. */
static void pace(bool got_anywhere)
{
	static int fd;

	if (!got_anywhere && armed)
		CHECK(is_readable(fd, PATIENCE_MS));
	armed = !got_anywhere && !armed;
	if (armed) {
		fd = cc_verbs_arm(pair);
		CHECK(fd >= 0);
	}
}

/* In three pieces, of which one is empty. */
static ssize_t try_send(size_t bytes)
{
	size_t cut = mix(sent, 2) % (bytes + 1);
	char *from = stream_at(self, sent);
	struct iovec pieces[] = { { from, cut }, {}, { from + cut, bytes - cut } };
	ssize_t taken = cc_verbs_send(pair, pieces, ARRAY_SIZE(pieces));

	CHECK(taken <= (ssize_t)bytes);
	sent += taken > 0 ? taken : 0;
	return taken;
}

static ssize_t try_receive(size_t bytes)
{
	static char to[LONGEST];
	size_t cut = mix(received, 3) % (bytes + 1);
	struct iovec pieces[] = { { to, cut }, {}, { to + cut, bytes - cut } };
	ssize_t given = cc_verbs_receive(pair, pieces, ARRAY_SIZE(pieces));

	if (given > 0) {
		CHECK(given <= (ssize_t)bytes && !memcmp(to, stream_at(!self, received), given));
		received += given;
	}
	return given;
}

/* Returns 0 once @bytes have moved, or the error. */
static int move(ssize_t (*try)(size_t bytes), size_t bytes)
{
	for (armed = false; bytes;) {
		ssize_t moved = try(min_size(bytes, LONGEST));

		if (moved < 0)
			return moved;
		bytes -= moved;
		pace(moved);
	}
	return 0;
}

static int flush(void)
{
	int done;

	for (armed = false; !(done = cc_verbs_flush(pair));)
		pace(false);
	return done;
}

static size_t draw_size(uint64_t step, size_t longest, size_t left)
{
	size_t bound = max_size(longest >> mix(step, 4) % 16, 1);

	return min_size(1 + mix(step, 5) % bound, left);
}

static void trade(size_t bytes, size_t longest)
{
	uint64_t send_end = sent + bytes, receive_end = received + bytes;

	for (armed = false; sent < send_end || received < receive_end;) {
		ssize_t taken = try_send(draw_size(2 * sent + self, longest, send_end - sent));
		ssize_t given = try_receive(draw_size(~received, longest, receive_end - received));

		CHECK(taken >= 0 && given >= 0);
		pace(taken || given);
	}
	CHECK_EQ(1, flush());
}

static void trade_all_sizes(struct rank *rank)
{
	connect_ends(rank);
	trade(rank->arg, LONGEST);
	trade(2000, 100);
	CHECK(received > 4 * pair->in.ring.size);
	CHECK_EQ(2000 + rank->arg, cc_verbs_count(verbs).bytes);
}

TEST(streams_of_random_sizes_go_both_ways_round_the_rings)
{
	ASSERT_ENDS(trade_all_sizes, .arg = 1500000);
}

static void stall_the_receiver(struct rank *rank)
{
	const size_t total = 300000;
	int fd;

	connect_ends(rank);
	if (!self) {
		await_flag(rank, 0);
		CHECK_OK(move(try_receive, total));
		return;
	}
	/* Small messages use up the receives, and large ones the ring. */
	do {
		CHECK_EQ(1, flush());
	} while (try_send(rank->arg) > 0);
	CHECK(sent == min_size(rank->arg * pair->out.receives, pair->out.size));
	fd = cc_verbs_arm(pair);
	CHECK_EQ(0, try_send(1));
	CHECK(!is_readable(fd, 100));
	raise_flag(rank, 0);
	CHECK(is_readable(fd, PATIENCE_MS));
	CHECK_EQ(fd, cc_verbs_arm(pair));
	CHECK_OK(move(try_send, total - sent));
	CHECK_EQ(1, flush());
}

TEST(a_sender_sleeps_with_nothing_in_flight_while_its_receiver_stalls)
{
	ASSERT_ENDS(stall_the_receiver, .arg = 1);
	ASSERT_ENDS(stall_the_receiver, .arg = LONGEST);
}

/* Of rank 0, which is reaped first. */
static void await_death(struct rank *rank)
{
	while (!kill(rank->shared->pids[0], 0))
		cc_nap(CC_MSEC);
}

static void die_after_a_flush(struct rank *rank)
{
	size_t half;

	pretence.impatient = true;
	connect_ends(rank);
	half = pair->in.ring.size / 2;
	if (!self) {
		CHECK_OK(move(try_receive, 10));
		CHECK_OK(move(try_send, 2 * half));
		CHECK_EQ(1, flush());
		raise(SIGKILL);
	}
	CHECK_OK(move(try_send, 10));
	await_death(rank);
	/* This returns credit, to nobody. */
	CHECK_OK(move(try_receive, half));
	for (armed = false; !pair->error; pace(pair->error))
		CHECK_EQ(1, cc_verbs_flush(pair));
	CHECK_OK(move(try_receive, half));
	CHECK_EQ(1, flush());
	CHECK_EQ(-ECONNRESET, move(try_receive, 1));
	CHECK_EQ(-ECONNRESET, move(try_send, 1));
	CHECK_SAYS("the peer has gone");
}

TEST(what_a_peer_flushed_outlives_it_and_the_credit_that_it_misses)
{
	ASSERT_ENDS(die_after_a_flush, .killed = 1);
}

static void die_before_receiving(struct rank *rank)
{
	pretence.impatient = true;
	connect_ends(rank);
	if (!self)
		raise(SIGKILL);
	await_death(rank);
	CHECK_OK(move(try_send, 10));
	CHECK_EQ(-ECONNRESET, flush());
	CHECK_EQ(-ECONNRESET, move(try_send, CC_MIB));
}

TEST(a_flush_to_a_killed_peer_fails)
{
	ASSERT_ENDS(die_before_receiving, .killed = 1);
}

struct window {
	char *base;
	uint32_t key;
};

static char window[LONGEST + 2];

/* Each rank registers the first @size bytes of its window, and learns the other's key. */
static struct cc_verbs_region *share_window(struct rank *rank, size_t size, struct window *theirs)
{
	struct window mine = { .base = window }, both[2];
	struct cc_verbs_region *region = cc_verbs_register(verbs, window, size, &mine.key);

	CHECK(region);
	gather_on_board(&mine, both, sizeof(mine), rank);
	*theirs = both[!self];
	return region;
}

static int write_all(const char *from, size_t bytes, const struct cc_verbs_region *own,
		     struct window to)
{
	armed = false;
	for (size_t done = 0; done < bytes;) {
		ssize_t taken = cc_verbs_write(pair, from + done, bytes - done, own,
					       (uintptr_t)to.base + done, to.key);

		if (taken < 0)
			return taken;
		done += taken;
		pace(taken);
	}
	return 0;
}

/* Rank 0 puts into rank 1's window, at an odd address. */
static void check_put(size_t bytes, const struct cc_verbs_region *own, struct window to)
{
	const char *data = stream_at(0, bytes);

	memset(window, 0, sizeof(window));
	if (self) {
		CHECK_OK(move(try_send, 1) ?: move(try_receive, 32));
		CHECK(!window[0] && !memcmp(window + 1, data, bytes) && !window[1 + bytes]);
		return;
	}
	to.base++;
	CHECK_OK(move(try_receive, 1));
	CHECK_OK(write_all(own ? memcpy(window, data, bytes) : data, bytes, own, to));
	CHECK_OK(move(try_send, 32));
	CHECK_EQ(1, flush());
}

static void put_all_sizes(struct rank *rank, size_t longest)
{
	const size_t sizes[] = { 1, CC_VERBS_MAX_INLINE + 1, longest };
	struct window theirs;
	struct cc_verbs_region *region = share_window(rank, longest + 2, &theirs);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++)
		check_put(sizes[i / 2], i % 2 ? region : NULL, theirs);
	CHECK_EQ(self ? 0 : 2 * (sizes[0] + sizes[1] + longest),
		 cc_verbs_count(verbs).direct_bytes);
	cc_verbs_deregister(region, false);
}

static void put_directly(struct rank *rank)
{
	connect_ends(rank);
	put_all_sizes(rank, LONGEST);
}

TEST(writes_land_in_a_window_before_what_is_sent_later)
{
	ASSERT_ENDS(put_directly);
}

static void write_after_deregistering(struct rank *rank)
{
	struct cc_verbs_region *region;
	struct window theirs;

	connect_ends(rank);
	region = share_window(rank, sizeof(window), &theirs);
	if (!self) {
		CHECK_OK(write_all("a", 1, NULL, theirs));
		CHECK_EQ(1, flush());
	}
	meet_all(rank);
	cc_verbs_deregister(region, false);
	meet_all(rank);
	if (!self) {
		CHECK_OK(write_all("b", 1, NULL, theirs));
		CHECK_EQ(-ECONNRESET, flush());
		CHECK_SAYS("deregistered");
	}
	meet_all(rank);
	CHECK_EQ(self ? 'a' : 0, window[0]);
}

TEST(a_write_into_a_deregistered_window_fails_and_changes_nothing)
{
	ASSERT_ENDS(write_after_deregistering);
}

/* Since the last call. */
static void check_requests(uint64_t requests, uint64_t inlined, uint64_t completions)
{
	static struct observations before;

	CHECK_EQ(requests, observed.requests - before.requests);
	CHECK_EQ(inlined, observed.inline_requests - before.inline_requests);
	CHECK_EQ(completions, observed.signaled_requests - before.signaled_requests);
	CHECK_EQ(observed.requests, cc_verbs_count(verbs).requests);
	CHECK_EQ(observed.signaled_requests, cc_verbs_count(verbs).completions);
	before = observed;
}

static void echo(size_t bytes, int rounds)
{
	while (rounds--) {
		CHECK_OK(move(self ? try_receive : try_send, bytes));
		CHECK_OK(move(self ? try_send : try_receive, bytes));
		CHECK_EQ(1, flush());
	}
}

static void count_requests(struct rank *rank)
{
	struct cc_verbs_region *region;
	struct window theirs;

	connect_ends(rank);
	/* The greeting. */
	check_requests(self, 0, 0);
	/* More than there are receives, and then more than the ring holds: credit rides along. */
	echo(40, 130);
	check_requests(130, 130, 130);
	echo(3001, 30);
	check_requests(30, 0, 30);
	CHECK(sent > pair->out.size);
	region = share_window(rank, sizeof(window), &theirs);
	check_put(LONGEST, region, theirs);
	check_requests(self ? 1 : 2, 1, 1);
}

TEST(a_small_message_is_one_request_and_a_put_two)
{
	ASSERT_ENDS(count_requests);
}

static void use_a_small_device(struct rank *rank)
{
	const size_t max_region = 12 * CC_KIB;
	uint32_t key;

	if (rank->arg >> rank->rank & 1)
		pretence = (struct pretence){ CC_VERBS_MIN_DEPTH, 1000, max_region,
					      .no_inline = true, .smallest_mtu = true };
	/* The other end must heed these too. */
	connect_ends(rank);
	pretence.max_message = 1000;
	CHECK_EQ(256, observed.mtu);
	trade(60000, LONGEST);
	put_all_sizes(rank, max_region - 2);
	if (pretence.max_region)
		CHECK(!cc_verbs_register(verbs, window, max_region + 1, &key));
}

TEST(the_limits_of_a_small_device_are_kept_at_one_end_or_both)
{
	ASSERT_ENDS(use_a_small_device, .arg = 1);
	ASSERT_ENDS(use_a_small_device, .arg = 3);
}

static void check_described(const char *expected)
{
	char text[256];

	cc_verbs_describe(verbs, text, sizeof(text));
	if (strcmp(text, expected) != 0)
		FAIL("the ports are \"%s\", not \"%s\"", text, expected);
}

static void use_lids(struct rank *rank)
{
	pretence.infiniband = true;
	setenv("COLLCOMM_RDMA_DEVICES", "rxe1", 1);
	connect_ends(rank);
	check_described("rxe1:1 (InfiniBand, GID 0, MTU 1024)");
	echo(1000, 1);
}

TEST(infiniband_is_addressed_by_lid)
{
	ASSERT_ENDS(use_lids);
}

static void use_planes(struct rank *rank)
{
	struct sockaddr_in hint = { AF_INET, .sin_addr.s_addr = inet_addr("192.0.2.101") };
	int descriptors = count_descriptors();

	for (unsigned int plane = 0; plane < 3; plane++) {
		connect_plane(rank, plane, plane ? (struct sockaddr *)&hint : NULL);
		CHECK(!strcmp(observed.device, plane == 1 ? "rxe10" : "rxe1"));
		/* The hint is the first device's second address. */
		CHECK_EQ(plane == 2 ? 2 : 1, observed.gid_index);
		echo(1000, 1);
		cc_verbs_disconnect(pair, false);
	}
	cc_verbs_close(verbs, false);
	CHECK_EQ(descriptors, count_descriptors());
}

TEST(planes_take_the_ports_in_turn_and_the_hinted_gid)
{
	ASSERT_ENDS(use_planes);
}

#define FIRST "rxe1:1 (RoCE v2, GID 1, MTU 1024)"
#define SECOND "rxe10:1 (RoCE v2, GID 1, MTU 1024)"

TEST(settings_choose_the_ports_and_the_gid)
{
	static const struct {
		const char *devices, *gid_index;
		int err;
		const char *says;
	} cases[] = {
		{ "", "", 0, FIRST ", " SECOND },
		{ "rx", "", 0, FIRST ", " SECOND },
		{ "rxe1", "", 0, FIRST },
		{ "rxe10:1, mlx5, rxe1", "", 0, SECOND ", " FIRST },
		{ "^rxe1", "", 0, SECOND },
		{ "^rxe1:2,rxe10:1", "", 0, FIRST },
		{ "rxe10", "0", 0, "rxe10:1 (RoCE v2, GID 0, MTU 1024)" },
		{ "", "2", 0, "rxe1:1 (RoCE v2, GID 2, MTU 1024)" },
		{ "^rxe", "", -ENODEV, "COLLCOMM_RDMA_DEVICES" },
		{ "mlx5", "", -EINVAL, "leaves none" },
		{ "rxe1:2", "", -EINVAL, "leaves none" },
		{ "rxe1:0", "", -EINVAL, "must be like" },
		{ "rxe1:x", "", -EINVAL, "must be like" },
		{ "rxe1,", "", -EINVAL, "must be like" },
		{ "rxe1,^rxe10", "", -EINVAL, "must be like" },
		{ "^", "", -EINVAL, "must be like" },
		{ "", "9", -EINVAL, "no active RDMA port has that GID" },
		{ "", "-1", -EINVAL, "from 0 to 255" },
		{ "", "one", -EINVAL, "COLLCOMM_GID_INDEX" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		setenv("COLLCOMM_RDMA_DEVICES", cases[i].devices, 1);
		setenv("COLLCOMM_GID_INDEX", cases[i].gid_index, 1);
		CHECK_EQ(cases[i].err, cc_verbs_open(&verbs));
		if (cases[i].err) {
			CHECK_SAYS(cases[i].says);
		} else {
			check_described(cases[i].says);
			cc_verbs_close(verbs, false);
		}
	}
}

static void forge_a_doorbell(struct rank *rank)
{
	connect_ends(rank);
	if (self) {
		CHECK_OK(move(try_send, 10));
		pretence.forged_doorbell = rank->arg;
		CHECK_OK(move(try_send, 10));
		pretence.forged_doorbell = 0;
		CHECK_OK(move(try_send, 10));
		CHECK_EQ(1, flush());
	} else {
		CHECK_EQ(-EPROTO, move(try_receive, 30));
		CHECK_EQ(10, received);
	}
	meet_all(rank);
}

TEST(a_doorbell_beyond_its_credit_is_refused)
{
	/* Too many bytes; credit for room, and for a receive, that were never used. */
	ASSERT_ENDS(forge_a_doorbell, .arg = (1 << CC_VERBS_LENGTH_BITS) - 1);
	ASSERT_ENDS(forge_a_doorbell, .arg = 1 << CC_VERBS_LENGTH_BITS);
	ASSERT_ENDS(forge_a_doorbell, .arg = 1 << (CC_VERBS_LENGTH_BITS + CC_VERBS_GRAIN_BITS));
}

TEST(a_malformed_card_is_refused)
{
	/* Version, fabric, MTU, and the top bytes of the LID, receives, number, PSN and size. */
	static const int offsets[] = { 0, 1, 2, 5, 7, 11, 15, 39 };
	struct cc_verbs_card mine, card = {};

	CHECK_OK(cc_verbs_open(&verbs));
	CHECK_OK(cc_verbs_prepare(verbs, 0, NULL, &pair, &mine));
	CHECK_EQ(-EPROTO, cc_verbs_connect(pair, &card, false));
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		card = mine;
		card.bytes[offsets[i]] = 0xff;
		CHECK_EQ(-EPROTO, cc_verbs_connect(pair, &card, false));
	}
	card = mine;
	card.bytes[1] = CC_VERBS_INFINIBAND;
	CHECK_EQ(-ENETUNREACH, cc_verbs_connect(pair, &card, false));
}

static void fork_while_connected(struct rank *rank)
{
	int descriptors = count_descriptors(), status;
	struct cc_verbs_region *region;
	struct window theirs;

	connect_ends(rank);
	region = share_window(rank, sizeof(window), &theirs);
	CHECK(fcntl(pair->port->device->context->cmd_fd, F_GETFD) == FD_CLOEXEC &&
	      fcntl(pair->port->device->context->async_fd, F_GETFD) == FD_CLOEXEC &&
	      fcntl(cc_verbs_arm(pair), F_GETFD) == FD_CLOEXEC);
	if (!fork()) {
		CHECK_EQ(descriptors, count_descriptors());
		cc_verbs_deregister(region, true);
		cc_verbs_disconnect(pair, true);
		cc_verbs_close(verbs, true);
		await_flag(rank, self);
		_exit(0);
	}
	/* While the child lives, and after it. */
	check_put(5000, region, theirs);
	raise_flag(rank, self);
	CHECK(wait(&status) > 0 && !status);
	check_put(6000, NULL, theirs);
}

TEST(a_child_lets_go_of_all_and_the_parent_goes_on)
{
	ASSERT_ENDS(fork_while_connected);
}

TEST(the_limit_on_pinned_memory_is_named)
{
	struct cc_verbs_card card;
	int pairs = 0, err;
	uint32_t key;

	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 64 * CC_KIB, 64 * CC_KIB }));
	CHECK_OK(setuid(NOBODY));
	CHECK_OK(cc_verbs_open(&verbs));
	CHECK(!cc_verbs_register(verbs, window, sizeof(window), &key));
	CHECK_SAYS("RLIMIT_MEMLOCK is 64 KiB");
	while (!(err = cc_verbs_prepare(verbs, 0, NULL, &pair, &card)))
		CHECK(++pairs < 16);
	CHECK(err == -ENOMEM && pairs >= 4);
	CHECK_SAYS("RLIMIT_MEMLOCK is 64 KiB");
}

TEST_HARNESS_MAIN
