// SPDX-License-Identifier: GPL-2.0
/* What a connection can do before it has proved the job's secret: nothing. */
#include <fcntl.h>
#include <sys/resource.h>

#include "setup/handle.h"
#include "support/calls.h"
#include "support/garbage.h"
#include "support/harness.h"
#include "support/loopback.h"
#include "support/network.h"
#include "support/one_sided.h"
#include "support/threads.h"
#include "channel/tcp/net.h"

/* More than a door holds. */
#define CROWD 400
#define JUNK 100
#define FEW_DESCRIPTORS 100
/* Less than a door gives a silent visitor, so a job that waited for one would fail. */
#define TIMEOUT_MS 8000

static const char *sign(struct cc_digest key, const void *data, size_t size)
{
	struct cc_digest signature = cc_digest_sign(&key, data, size);
	static char text[2 * sizeof(signature) + 1];

	cc_hex(text, signature.bytes, sizeof(signature));
	return text;
}

static struct cc_digest key_of(uint8_t first, uint8_t step, size_t length)
{
	struct cc_digest key = {};

	for (size_t i = 0; i < length; i++)
		key.bytes[i] = first + i * step;
	return key;
}

/* Cases 1 to 5. The keys of the other two are longer than ours can be. */
TEST(signatures_are_those_of_rfc_4231)
{
	char data[50];

	EXPECT_STREQ("b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7",
		     sign(key_of(0x0b, 0, 20), "Hi There", 8));
	EXPECT_STREQ("5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
		     sign((struct cc_digest){ "Jefe" }, "what do ya want for nothing?", 28));
	memset(data, 0xdd, sizeof(data));
	EXPECT_STREQ("773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe",
		     sign(key_of(0xaa, 0, 20), data, sizeof(data)));
	memset(data, 0xcd, sizeof(data));
	EXPECT_STREQ("82558a389a443c0ea4cc819899f2083a85f0faa3e578f8077a2e3ff46729665b",
		     sign(key_of(1, 1, 25), data, sizeof(data)));
	EXPECT_EQ(0, strncmp("a3b6167473100ee06e0c796c2955552b",
			     sign(key_of(0x0c, 0, 20), "Test With Truncation", 20), 32));
}

static int visit(uint16_t number, struct cc_greeting *greeting)
{
	int socket = connect_to_port(number);

	CHECK(read_fully(socket, greeting, sizeof(*greeting)));
	return socket;
}

/* The silent ones stay until this process ends. */
static void pester(uint16_t number, int silent)
{
	uint64_t seed = 1;

	for (int i = 0; i < JUNK + silent; i++) {
		struct cc_greeting greeting;
		int socket = visit(number, &greeting);
		char junk[2 * sizeof(struct cc_pledge)];
		size_t size = next_random(&seed) % (i < JUNK ? sizeof(junk) : 3);

		fill_randomly(junk, size, &seed);
		write_fully(socket, junk, size);
		if (i >= JUNK)
			continue;
		if (i % 2)
			CHECK_OK(setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
					    sizeof(struct linger)));
		close(socket);
	}
}

static void limit_descriptors(rlim_t count)
{
	struct rlimit limit;

	CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = count ?: limit.rlim_max;
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

/* The last process is no rank. It crowds the root's door, and then that of rank 0's network. */
static void among_strays(struct rank *rank)
{
	uint64_t *door = &rank->shared->values[0], *spare = &rank->shared->values[1];
	char byte = 0;

	if (rank->rank == 2) {
		limit_descriptors(0);
		pester(roots_port.number, CROWD);
		raise_flag(rank, 0);
		await_flag(rank, 1);
		pester(*door, min_size(*spare, CROWD));
		raise_flag(rank, 2);
		await_flag(rank, 3);
		return;
	}
	limit_descriptors(rank->arg);
	meet_at(rank, roots_port.address);
	rank->nranks = 2;
	rank->config.nranks = 2;
	if (rank->rank) {
		await_flag(rank, 0);
		rank->config.timeout_ms = TIMEOUT_MS;
	}
	join_hosts(rank, 2);
	if (!rank->rank) {
		*door = rank->comm->core.transport.net->network->peers[0].port;
		for (int fd = 0; fd < rank->arg; fd++)
			*spare += fcntl(fd, F_GETFD) < 0;
		raise_flag(rank, 1);
	}
	await_flag(rank, 2);
	/* Rank 0 makes a new connection, and then takes one. */
	for (int from = 0; from < 2; from++)
		CHECK_OK(rank->rank == from ?
				 collcomm_send(&byte, 1, COLLCOMM_UINT8, !from, rank->comm, NULL) :
				 collcomm_recv(&byte, 1, COLLCOMM_UINT8, from, rank->comm, NULL));
	CHECK_CALL(rank->comm, 30000, COLLCOMM_INT32, .seed = 1);
	raise_flag(rank, 3);
}

TEST(junk_and_a_silent_crowd_neither_disturb_nor_delay_a_job)
{
	ASSERT_AT_PORT(among_strays, 3, .arg = 1024);
}

TEST(nor_do_they_take_a_ranks_last_descriptors)
{
	ASSERT_AT_PORT(among_strays, 3, .arg = FEW_DESCRIPTORS);
}

enum forgery {
	OTHER_KEY,
	REPLAYED,
	ALTERED,
	UNSIGNED,
	FORGERIES,
	GENUINE = FORGERIES
};

static struct cc_digest given_key(const void *key, uint32_t peer)
{
	return *(const struct cc_digest *)key;
}

/* Rank 1 dials rank 0 by hand, and sends a put right behind its claim. */
static void put_by_hand(struct rank *rank, enum forgery forgery, uint64_t *seed)
{
	const struct cc_network *net = rank->comm->core.transport.net->network;
	const struct cc_window *window = TAILQ_FIRST(&rank->comm->core.windows.list);
	struct cc_identity identity = net->identity;
	struct cc_digest key = identity.key_for(identity.key_arg, 0);
	struct cc_greeting greeting, earlier;
	struct {
		struct cc_pledge claim;
		struct cc_fragment header;
		struct cc_put_frame frame;
		char data[8];
	} said = { { 1, .role = CC_PUTS_DIALED },
		   { rank->comm->core.transport.net->id, sizeof(said.frame) + 8,
		     .kind = CC_PUTS_OUT },
		   { window->id, .bytes = 8, .slot = window->views[0].slot },
		   "written" };
	struct cc_pledge answer;
	int socket;

	close(visit(net->peers[0].port, &earlier));
	socket = visit(net->peers[0].port, &greeting);
	key.bytes[next_random(seed) % sizeof(key)] ^= forgery == OTHER_KEY;
	identity.key_for = given_key;
	identity.key_arg = &key;
	if (forgery != UNSIGNED)
		said.claim.signature = cc_sign_pledge(&identity,
						      forgery == REPLAYED ? &earlier : &greeting,
						      NULL, &said.claim);
	((char *)&said.claim)[next_random(seed) % sizeof(said.claim)] ^= forgery == ALTERED;
	write_fully(socket, &said, sizeof(said));
	/* A refusal tells nothing. */
	if (read_fully(socket, &answer, sizeof(answer)))
		CHECK_EQ(forgery != GENUINE, is_zero((char *)&answer, sizeof(answer)));
	if (forgery != GENUINE)
		await_hang_up(socket);
}

static void with_forgeries(struct rank *rank)
{
	struct area area = open_area(rank->comm, 8, false);
	uint64_t seed = 1;

	for (int i = 0; rank->rank && i < 200; i++)
		put_by_hand(rank, i % FORGERIES, &seed);
	CHECK_OK(collcomm_barrier(rank->comm, NULL));
	CHECK(is_zero(area.memory, area.size));
	CHECK_OK(collcomm_barrier(rank->comm, NULL));
	/* So it was only the proof that they lacked. */
	if (rank->rank) {
		put_by_hand(rank, GENUINE, &seed);
	} else {
		CHECK_OK(await_signal(rank->comm, 1, 0, NULL));
		CHECK(!strcmp(area.memory, "written"));
	}
	CHECK_OK(collcomm_barrier(rank->comm, NULL));
}

TEST(only_a_connection_that_proves_the_secret_can_write)
{
	prefer_tcp();
	ASSERT_RANKS(with_forgeries, 2, .hosts = 2);
}

enum impostor {
	OTHER_VERSION,
	OTHER_PROGRAM,
	NO_SECRET,
	SILENT,
	DAMAGED
};

static void play_root(enum impostor impostor, uint64_t *seed)
{
	static const char banner[] = "SSH-2.0-other\r\n";
	struct cc_greeting greeting = { .protocol = CC_PROTOCOL + (impostor == OTHER_VERSION) };
	int socket = TEMP_FAILURE_RETRY(accept(roots_port.socket, NULL, NULL));
	struct cc_digest tag = {};
	struct cc_pledge pledge;

	CHECK(socket >= 0);
	cc_digest_add(&tag, NULL);
	memcpy(greeting.magic, CC_MAGIC, sizeof(greeting.magic));
	memcpy(greeting.tag, &tag, sizeof(greeting.tag));
	if (impostor == DAMAGED)
		mutate(&greeting, sizeof(greeting), seed);
	if (impostor == OTHER_PROGRAM)
		write_fully(socket, banner, strlen(banner));
	else if (impostor == OTHER_VERSION)
		write_fully(socket, &greeting, offsetof(struct cc_greeting, rank));
	else if (impostor != SILENT)
		write_fully(socket, &greeting, sizeof(greeting));
	/* Nothing is sent to a stranger. The best that this one can do is to echo the claim. */
	if (impostor == NO_SECRET || impostor == DAMAGED) {
		if (read_fully(socket, &pledge, sizeof(pledge)))
			write_fully(socket, &pledge, sizeof(pledge));
	} else {
		CHECK(!read_fully(socket, &pledge, 1));
	}
	await_hang_up(socket);
}

static void with_an_impostor(struct rank *rank)
{
	static const struct {
		int err;
		const char *words;
	} outcomes[] = {
		[OTHER_VERSION] = { -EPROTO, "use one version" },
		[OTHER_PROGRAM] = { -EADDRINUSE, "another program holds that port" },
		[NO_SECRET] = { -EACCES, "another secret" },
		[SILENT] = { -ETIMEDOUT, "no answer" },
	};
	int descriptors = count_descriptors();
	uint64_t seed = 1;

	if (!rank->rank)
		CHECK_OK(listen(roots_port.socket, 1));
	meet_all(rank);
	meet_at(rank, roots_port.address);
	for (int i = 0; i < DAMAGED + 200; i++) {
		int err;

		if (!rank->rank) {
			play_root(min_size(i, DAMAGED), &seed);
			continue;
		}
		rank->config.timeout_ms = i == SILENT ? 100 : PATIENCE_MS;
		err = collcomm_init(&rank->comm, &rank->config);
		CHECK_SAYS(roots_port.address);
		if (i < DAMAGED) {
			CHECK_EQ(outcomes[i].err, err);
			CHECK_SAYS(outcomes[i].words);
		}
		CHECK(err == -EPROTO || err == -EADDRINUSE || err == -EACCES || i == SILENT);
	}
	CHECK_EQ(descriptors, count_descriptors());
}

TEST(a_rank_says_what_it_found_in_place_of_its_root)
{
	ASSERT_AT_PORT(with_an_impostor, 2);
}

TEST_HARNESS_MAIN
