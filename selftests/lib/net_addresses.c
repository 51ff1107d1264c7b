// SPDX-License-Identifier: GPL-2.0
/* Which addresses ranks offer and reach each other at, and by which system calls. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netdb.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support/calls.h"
#include "support/harness.h"
#include "support/loopback.h"
#include "support/network.h"
#include "support/one_sided.h"
#include "support/sandbox.h"
#include "channel/tcp/address.h"
#include "channel/uring.h"

static const char *root_address = "192.0.2.1:4000";

/* Collectives, messages and puts have streams of their own. */
static void use_all_streams(struct rank *rank)
{
	int next = (rank->rank + 1) % rank->nranks;
	int last = (rank->rank + rank->nranks - 1) % rank->nranks;
	struct area area = open_area(rank->comm, 50000, false);
	static char sent[50000], received[50000];

	CHECK_CALL(rank->comm, 100000, COLLCOMM_INT32, .op = COLLCOMM_SUM);
	fill_bytes(sent, sizeof(sent), rank->rank);
	CHECK_OK(collcomm_group_start());
	CHECK_OK(collcomm_send(sent, sizeof(sent), COLLCOMM_UINT8, next, rank->comm, NULL));
	CHECK_OK(collcomm_recv(received, sizeof(sent), COLLCOMM_UINT8, last, rank->comm, NULL));
	CHECK_OK(collcomm_group_end());
	CHECK(has_bytes(received, sizeof(sent), last));
	CHECK_OK(PUT_SIGNAL(rank->comm, sent, sizeof(sent), next, area.window));
	CHECK_OK(await_signal(rank->comm, last, 0, NULL));
	CHECK(has_bytes(area.memory, sizeof(sent), last));
	close_area(rank->comm, area);
}

static void work_on_hosts(struct rank *rank)
{
	go_to_own_host(rank);
	meet_at(rank, root_address);
	join_hosts(rank, rank->arg);
	use_all_streams(rank);
	CHECK(stats_of(rank->comm).net_bytes);
}

TEST(hosts_with_only_ipv4)
{
	NEED_NETWORK(3, IPV4);
	ASSERT_ON_NETWORK(work_on_hosts, 5, .arg = 3);
}

TEST(hosts_with_only_ipv6)
{
	NEED_NETWORK(3, IPV6);
	root_address = "[2001:db8::1]:4000";
	ASSERT_ON_NETWORK(work_on_hosts, 5, .arg = 3);
}

static void with_own_name_on_loopback(struct rank *rank)
{
	pretend_names(rank->rank % 2 ? "192.0.2.1 first\n127.0.1.1 second\n" :
				       "127.0.1.1 first\n192.0.2.2 second\n");
	CHECK_OK(unshare(CLONE_NEWUTS));
	CHECK_OK(rank->rank % 2 ? sethostname("second", 6) : sethostname("first", 5));
	work_on_hosts(rank);
}

TEST(names_on_loopback_and_one_docker0_address_on_all_hosts)
{
	NEED_NETWORK(2, IPV4 | IPV6);
	for (int host = 0; host < 2; host++) {
		go_to_host(host);
		add_dead_end("docker0", "172.17.0.1", 16);
	}
	root_address = "first:4000";
	ASSERT_ON_NETWORK(with_own_name_on_loopback, 4, .arg = 2);
	/* Even if it is preferred. */
	setenv("COLLCOMM_INTERFACES", "docker0,eth0", 1);
	ASSERT_ON_NETWORK(with_own_name_on_loopback, 4, .arg = 2);
}

static void add_black_holes(void)
{
	go_to_host(1);
	add_dead_end("ib0", "198.51.100.2", 24);
	go_to_host(0);
	add_dead_end("ib0", "198.51.100.1", 24);
}

static struct collcomm_id id;

static void by_an_id_of_all_addresses(struct rank *rank)
{
	go_to_own_host(rank);
	rank->config.id = &id;
	join_hosts(rank, 2);
	use_all_streams(rank);
}

TEST(a_black_hole_before_an_address_that_works)
{
	NEED_NETWORK(2, IPV4);
	add_black_holes();
	setenv("COLLCOMM_INTERFACES", "ib0,eth0", 1);
	ASSERT_EQ(0, collcomm_id_create(&id, "auto"));
	ASSERT_NE(NULL, strstr(id.text, "/198.51.100.1/192.0.2.1"));
	ASSERT_ON_NETWORK(by_an_id_of_all_addresses, 3);
}

static void with_no_way_through(struct rank *rank)
{
	go_to_own_host(rank);
	meet_on_board(rank);
	rank->config.timeout_ms = 200;
	CHECK_EQ(-ETIMEDOUT, collcomm_init(&rank->comm, &rank->config));
	CHECK_SAYS(rank->rank ? "rank 0 (198.51.100.1:" : "rank 1 (198.51.100.2:");
	CHECK_SAYS("COLLCOMM_INTERFACES");
}

TEST(a_black_hole_alone_is_named)
{
	NEED_NETWORK(2, IPV4);
	add_black_holes();
	setenv("COLLCOMM_INTERFACES", "ib0", 1);
	ASSERT_ON_NETWORK(with_no_way_through, 2);
}

#define DOZENS 60

enum way {
	BY_ID,
	BY_ALLGATHER,
	BY_ADDRESS,
};

static void among_dead_ends(struct rank *rank)
{
	uint64_t start = cc_now();
	struct collcomm_comm *part;

	go_to_own_host(rank);
	if (rank->arg == BY_ALLGATHER)
		meet_on_board(rank);
	else if (rank->arg == BY_ADDRESS)
		meet_at(rank, root_address);
	else
		rank->config.id = &id;
	join_hosts(rank, 3);
	use_all_streams(rank);
	part = duplicate(rank->comm);
	CHECK_CALL(part, 1000, COLLCOMM_INT32, .op = COLLCOMM_SUM);
	CHECK_OK(collcomm_destroy(part));
	/* Waiting out each address in turn would take minutes. */
	CHECK(EMULATED || cc_now() - start < 15 * CC_SEC);
}

/* IPv6 addresses come after all others. */
TEST(the_last_of_dozens_of_addresses_is_found_on_the_root_too)
{
	NEED_NETWORK(3, IPV6);
	for (int host = 2; host >= 0; host--)
		add_dead_ends(host, DOZENS - 10 * host);
	ASSERT_EQ(0, collcomm_id_create(&id, "auto"));
	ASSERT_ON_NETWORK(among_dead_ends, 4, .arg = BY_ID);
	ASSERT_ON_NETWORK(among_dead_ends, 4, .arg = BY_ALLGATHER);
}

TEST(the_address_of_the_meeting_serves_however_many_others_there_are)
{
	NEED_NETWORK(3, IPV6);
	for (int host = 0; host < 3; host++)
		add_dead_ends(host, CC_MAX_ADDRESSES + 10);
	root_address = "[2001:db8::1]:4000";
	ASSERT_ON_NETWORK(among_dead_ends, 3, .arg = BY_ADDRESS);
}

/* Counts this process's listening TCP sockets: all of them, or those at @address. */
static int count_listeners(const char *address)
{
	int count = 0;

	for (int fd = 0; fd < 256; fd++) {
		struct sockaddr_storage local = {};
		char host[NI_MAXHOST];
		int listens = 0;

		getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof(int) });
		getsockname(fd, (struct sockaddr *)&local, &(socklen_t){ sizeof(local) });
		if (!listens || local.ss_family == AF_UNIX)
			continue;
		CHECK_OK(getnameinfo((struct sockaddr *)&local, sizeof(local), host, sizeof(host),
				     NULL, 0, NI_NUMERICHOST));
		count += !address || !strcmp(host, address);
	}
	return count;
}

static void listening_on_two(struct rank *rank)
{
	go_to_own_host(rank);
	meet_on_board(rank);
	join_hosts(rank, 2);
	CHECK_EQ(2, count_listeners(NULL));
	CHECK_EQ(1, count_listeners(rank->rank ? "192.0.2.2" : "192.0.2.1"));
	CHECK_EQ(1, count_listeners(rank->rank ? "2001:db8::2" : "2001:db8::1"));
}

TEST(a_rank_listens_on_the_chosen_addresses_alone)
{
	NEED_NETWORK(2, IPV4 | IPV6);
	add_black_holes();
	setenv("COLLCOMM_INTERFACES", "eth0", 1);
	ASSERT_ON_NETWORK(listening_on_two, 2);
}

TEST(packed_addresses_come_back_whole_and_garbage_stays_in_bounds)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		struct cc_addresses given = { .count = 1 + next_random(&seed) % CC_MAX_ADDRESSES };
		size_t room = round % 2 ? CC_MAX_PACKED_BYTES : 18 + next_random(&seed) % 200, size;
		uint8_t *packed = malloc(room);
		struct cc_addresses got;

		for (int i = 0; i < given.count; i++) {
			given.list[i] = given.list[i ? i - 1 : 0];
			for (int changes = next_random(&seed) % 5; changes; changes--)
				given.list[i].s6_addr[next_random(&seed) % 16] = next_random(&seed);
		}
		size = cc_pack_addresses(&given, packed, room);
		CHECK(size <= room && cc_unpack_addresses(&got, packed, size));
		CHECK(got.count == given.count || size + 17 > room);
		CHECK(!memcmp(got.list, given.list, got.count * sizeof(got.list[0])));
		CHECK(!cc_unpack_addresses(&got, packed, size - 1));
		packed[next_random(&seed) % size] = next_random(&seed);
		CHECK(!cc_unpack_addresses(&got, packed, size) || got.count <= CC_MAX_ADDRESSES);
		free(packed);
	}
}

static const char *offered_addresses(const char *interfaces)
{
	static char text[CC_MAX_ADDRESSES * INET6_ADDRSTRLEN];
	struct cc_addresses found;
	size_t used = 0;

	setenv("COLLCOMM_INTERFACES", interfaces, 1);
	CHECK_OK(cc_find_addresses(&found, NULL));
	for (int i = 0; i < found.count; i++)
		used += snprintf(text + used, sizeof(text) - used, "%s%s", i ? " " : "",
				 cc_address_text(&found.list[i], 0).text);
	return text;
}

TEST(interfaces_are_chosen_by_name_prefix_subnet_and_exclusion)
{
	static const char *const cases[][2] = {
		{ "", "192.0.2.1 10.1.0.1 10.10.0.1 2001:db8::1 172.17.0.1" },
		{ "eth0", "192.0.2.1 2001:db8::1" },
		{ "ib", "10.1.0.1 10.10.0.1" },
		{ "ib1", "10.1.0.1" },
		{ "=ib10", "10.10.0.1" },
		{ "ib10, eth", "10.10.0.1 192.0.2.1 2001:db8::1" },
		{ "docker,ib1", "172.17.0.1 10.1.0.1" },
		{ "^eth,docker", "10.1.0.1 10.10.0.1" },
		{ "^=ib1,eth0", "10.10.0.1 172.17.0.1" },
		{ "ib,^ib10", "10.1.0.1" },
		{ "10.0.0.0/8", "10.1.0.1 10.10.0.1" },
		{ "10.8.0.0/13", "10.10.0.1" },
		{ "192.0.2.1/32", "192.0.2.1" },
		{ "2001:db8::/32", "2001:db8::1" },
		{ "eth0,^0.0.0.0/0", "2001:db8::1" },
		{ "lo", "127.0.0.1" },
		{ "lo,ib1", "10.1.0.1" },
		{ "^eth,ib,docker", "127.0.0.1" },
	};

	NEED_NETWORK(1, IPV4 | IPV6);
	add_dead_end("docker0", "172.17.0.1", 16);
	add_dead_end("ib1", "10.1.0.1", 16);
	add_dead_end("ib10", "10.10.0.1", 16);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_STREQ(cases[i][1], offered_addresses(cases[i][0]));
}

static void fail_on_rank_1(struct rank *rank, const char *interfaces, int own_err, int peers_err)
{
	setenv("COLLCOMM_INTERFACES", rank->rank ? interfaces : "lo", 1);
	CHECK_EQ(rank->rank ? own_err : peers_err, collcomm_init(&rank->comm, &rank->config));
	CHECK_SAYS(rank->rank ? "COLLCOMM_INTERFACES" : "rank 1");
	CHECK_SAYS(rank->rank ? interfaces : "set-up");
}

static void with_bad_interfaces(struct rank *rank)
{
	static const char *const malformed[] = {
		"^", "lo,=", "=^lo", "lo/8", "::/129", "10.0.0.0/33", "10.0.0.0/", "10.0.0.0/-0"
	};

	meet_on_board(rank);
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		fail_on_rank_1(rank, malformed[i], -EINVAL, -EPROTO);
	fail_on_rank_1(rank, "=l", -ENODEV, -ENODEV);
	fail_on_rank_1(rank, "nothing0", -ENODEV, -ENODEV);
}

TEST(a_bad_list_of_interfaces_fails_all_ranks)
{
	prefer_tcp();
	ASSERT_RANKS(with_bad_interfaces, 2, .hosts = 2, .no_init = true);
}

static void with_io_uring_on_odd_ranks(struct rank *rank)
{
	struct cc_uring *uring = cc_uring_open(1, false);
	bool allowed = uring && rank->rank % 2;

	cc_uring_close(uring, false);
	if (!allowed)
		forbid_system_call(SYS_io_uring_setup);
	meet_on_board(rank);
	join_hosts(rank, rank->nranks);
	use_all_streams(rank);
	CHECK_EQ(allowed, stats_of(rank->comm).submissions > 0);
}

TEST(plain_sockets_serve_where_io_uring_is_forbidden)
{
	prefer_tcp();
	ASSERT_RANKS(with_io_uring_on_odd_ranks, 4, .hosts = 4, .no_init = true);
}

/* So even a port that is open for a moment is noticed. */
static void die_of_any_but_unix_sockets(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_socket, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ, AF_UNIX, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void on_one_host(struct rank *rank)
{
	struct collcomm_config by_launcher = COLLCOMM_CONFIG_INIT;

	die_of_any_but_unix_sockets();
	by_launcher.secret = rank->config.id->text;
	join_hosts(rank, 1);
	use_all_streams(rank);
	leave(rank);

	meet_on_board(rank);
	join_hosts(rank, 1);
	leave(rank);

	set_variable("RANK", rank->rank);
	set_variable("WORLD_SIZE", rank->nranks);
	set_variable("LOCAL_WORLD_SIZE", rank->nranks);
	setenv("MASTER_ADDR", "127.0.0.1", 1);
	set_variable("MASTER_PORT", 4000);
	rank->config = by_launcher;
	join_hosts(rank, 1);
	CHECK_EQ(0, stats_of(rank->comm).connections);
}

TEST(a_job_on_one_host_opens_no_network_socket)
{
	ASSERT_RANKS(on_one_host, 3, .hosts = 1, .no_init = true);
}

TEST_HARNESS_MAIN
