// SPDX-License-Identifier: GPL-2.0
/* Every way for ranks to meet, and the ways in which they must not. */
#include <glob.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "support/calls.h"
#include "support/harness.h"
#include "support/loopback.h"
#include "support/sandbox.h"

RANKS_FIXTURE(ranks);

static void init_and_sum(struct rank *rank, const struct collcomm_config *config, uint64_t seed)
{
	CHECK_OK(collcomm_init(&rank->comm, config));
	CHECK_OK(try_sum(rank->comm, 3000, seed));
}

static void start_again(struct rank *rank)
{
	CHECK_OK(collcomm_destroy(rank->comm));
	rank->comm = NULL;
}

/* With no id, the domain must tell this test from others that run at the same time. */
static void meet_by_domain(struct rank *rank)
{
	rank->config.domain = rank->config.id->text;
	rank->config.id = NULL;
}

TEST(a_process_with_no_launcher_is_a_communicator_of_one)
{
	struct rank rank = {};

	init_and_sum(&rank, NULL, 0);
	ASSERT_EQ(0, collcomm_rank(rank.comm));
	ASSERT_EQ(1, collcomm_size(rank.comm));
	ASSERT_EQ(COLLCOMM_VERSION_MAJOR * 10000 + COLLCOMM_VERSION_MINOR * 100 +
			  COLLCOMM_VERSION_PATCH,
		  collcomm_version());
	start_again(&rank);
}

static void many_times_over(struct rank *rank)
{
	if (rank->arg)
		meet_by_domain(rank);
	for (int round = 0; round < 30; round++) {
		rank->config.rank = (rank->rank + round / 3) % rank->nranks;
		rank->config.root = round % rank->nranks;
		cc_nap(mix(round, rank->rank) % (2 * CC_MSEC));
		init_and_sum(rank, &rank->config, round);
		CHECK(!*collcomm_last_error());
		CHECK_EQ(rank->config.rank, collcomm_rank(rank->comm));
		CHECK_EQ(rank->nranks, collcomm_size(rank->comm));
		start_again(rank);
	}
}

TEST_F(ranks, an_id_or_a_domain_serves_many_times_with_any_root_and_order)
{
	for (int by_domain = 0; by_domain < 2; by_domain++)
		ASSERT_RANKS(many_times_over, 4, variant->threads, by_domain, .no_init = true);
}

static void *sum_in_thread(void *comm)
{
	struct arena arena = open_arena(comm, CC_MIB);

	CHECK_CALL(comm, CC_MIB / 4, COLLCOMM_FLOAT32, .memory = arena.memory);
	CHECK_OK(try_sum(comm, 100000, 1));
	close_arena(comm, arena);
	CHECK_OK(collcomm_destroy(comm));
	return NULL;
}

static void all_in_one_process(struct rank *rank)
{
	struct collcomm_comm *comms[6];
	pthread_t threads[6];

	CHECK_EQ(-EINVAL, collcomm_init_all(comms, 0, NULL));
	CHECK_EQ(-EINVAL, collcomm_init_all(comms, 513, NULL));
	CHECK_EQ(-EINVAL, collcomm_init_all(NULL, 1, NULL));
	CHECK_OK(collcomm_init_all(comms, 6, &rank->config));
	for (int i = 0; i < 6; i++) {
		CHECK_EQ(i, collcomm_rank(comms[i]));
		CHECK_OK(pthread_create(&threads[i], NULL, sum_in_thread, comms[i]));
	}
	for (int i = 0; i < 6; i++)
		CHECK_OK(pthread_join(threads[i], NULL));
}

TEST_F(ranks, init_all_makes_ranks_for_threads_and_meets_nobody)
{
	ASSERT_RANKS(all_in_one_process, 2, variant->threads, .no_init = true);
}

static void *join_and_sum(void *config)
{
	struct collcomm_comm *comm;

	CHECK_OK(collcomm_init(&comm, config));
	return sum_in_thread(comm);
}

static void three_threads_each(struct rank *rank)
{
	struct collcomm_config configs[3];
	pthread_t threads[3];

	for (int i = 0; i < 3; i++) {
		configs[i] = rank->config;
		configs[i].rank = 3 * rank->rank + i;
		configs[i].nranks = 3 * rank->nranks;
		CHECK_OK(pthread_create(&threads[i], NULL, join_and_sum, &configs[i]));
	}
	for (int i = 0; i < 3; i++)
		CHECK_OK(pthread_join(threads[i], NULL));
}

TEST(ranks_may_be_threads_of_several_processes)
{
	for (int trial = 0; trial < 5; trial++)
		ASSERT_RANKS(three_threads_each, 2, .no_init = true);
}

enum exchange_fault {
	NO_FAULT,
	FAILS_FIRST,
	FAILS_SECOND,
	DIES_SECOND,
	BAD_SETTING,
	BAD_STRUCT,
	WRONG_RANK
};

static int faulty_allgather(const void *mine, void *all, size_t size, void *arg)
{
	struct rank *rank = arg;
	int round = rank->meetings / 2;

	gather_on_board(mine, all, size, rank);
	if (rank->rank == 1 && rank->arg == DIES_SECOND && round)
		raise(SIGKILL);
	return rank->rank == 1 && rank->arg == FAILS_FIRST + round ? -ENETDOWN : 0;
}

static void meet_by_exchange(struct rank *rank)
{
	rank->config.id = NULL;
	rank->config.exchange = faulty_allgather;
	rank->config.exchange_arg = rank;
}

static void exchange_with_fault(struct rank *rank)
{
	/* What rank 1 gets, and what the others do. */
	static const int results[][2] = {
		[FAILS_FIRST] = { -ENETDOWN, -ENETDOWN },
		[FAILS_SECOND] = { -ENETDOWN, -ECONNRESET },
		[DIES_SECOND] = { 0, -ECONNRESET },
		[BAD_SETTING] = { -EINVAL, -EPROTO },
		[BAD_STRUCT] = { -E2BIG, -EPROTO },
		[WRONG_RANK] = { -EPROTO, -EPROTO },
	};
	struct {
		struct collcomm_config config;
		long future;
	} longer = {};

	meet_by_exchange(rank);
	longer.config = rank->config;
	longer.config.size = sizeof(longer);
	if (rank->rank == 1) {
		longer.config.deterministic = rank->arg == BAD_SETTING ? 5 : 0;
		longer.config.rank = rank->arg == WRONG_RANK ? 2 : 1;
		longer.future = rank->arg == BAD_STRUCT;
	}
	CHECK_EQ(results[rank->arg][rank->rank != 1], collcomm_init(&rank->comm, &longer.config));
	CHECK_EQ(4, rank->meetings);
	if (rank->arg == NO_FAULT)
		CHECK_OK(try_sum(rank->comm, 3000, 0));
	else if (rank->rank != 1)
		CHECK_SAYS("rank 1");
}

TEST_F(ranks, the_callers_allgather_serves_and_no_failure_leaves_a_rank_in_it)
{
	for (int fault = NO_FAULT; fault <= WRONG_RANK; fault++) {
		if (fault == DIES_SECOND && variant->threads)
			continue;
		ASSERT_RANKS(exchange_with_fault, 3, variant->threads, fault, true,
			     .killed = fault == DIES_SECOND ? 1 << 1 : 0);
	}
}

struct launcher {
	const char *rank;
	const char *nranks;
	const char *identity;
	const char *spread; /* set to 1 or to 2, it says that there are several hosts */
	int spread_value;
};

static const struct launcher launchers[] = {
	{ "COLLCOMM_RANK", "COLLCOMM_NRANKS", .identity = "COLLCOMM_SECRET" },
	{ "COLLCOMM_RANK", "COLLCOMM_NRANKS", .identity = "COLLCOMM_DOMAIN" },
	{ "RANK", "WORLD_SIZE", "MASTER_PORT", "LOCAL_WORLD_SIZE", 1 },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE",
	  "OMPI_COMM_WORLD_LOCAL_SIZE", 1 },
	{ "PMI_RANK", "PMI_SIZE", "I_MPI_HYDRA_UUID", "MPI_LOCALNRANKS", 1 },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID", "SLURM_STEP_NUM_NODES", 2 },
};

/* Two jobs of two. Both rank 0s are waiting before either rank 1 comes. */
static void stagger_two_jobs(struct rank *rank)
{
	meet_all(rank);
	cc_nap(rank->rank % 2 ? 100 * CC_MSEC : 0);
}

static void two_launched_jobs(struct rank *rank)
{
	const struct launcher *launcher = &launchers[rank->arg];

	set_variable(launcher->rank, rank->rank % 2);
	set_variable(launcher->nranks, 2);
	set_variable(launcher->identity, 2L * getppid() + rank->rank / 2);
	stagger_two_jobs(rank);
	init_and_sum(rank, NULL, rank->rank / 2);
	CHECK_EQ(rank->rank % 2, collcomm_rank(rank->comm));
	start_again(rank);
	if (!launcher->spread)
		return;
	set_variable(launcher->spread, launcher->spread_value);
	/* It does not say where the first is. */
	CHECK(collcomm_init(&rank->comm, NULL) < 0);
	CHECK_SAYS("several hosts");
	/* What a program or an inner launcher says owes nothing to an outer one. */
	setenv(launcher->rank, "worker-0", 1);
	init_and_sum(rank, &rank->config, 0);
}

TEST(jobs_with_an_identity_never_meet_each_other)
{
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		ASSERT_RANKS(two_launched_jobs, 4, .arg = i, .no_init = true);
}

static void two_users(struct rank *rank)
{
	meet_by_domain(rank);
	rank->config.rank = rank->rank % 2;
	rank->config.nranks = 2;
	become_user(60000 + rank->rank / 2);
	stagger_two_jobs(rank);
	init_and_sum(rank, &rank->config, rank->rank / 2);
}

TEST(two_users_never_meet)
{
	if (geteuid())
		SKIP(return, "only root can be two users");
	ASSERT_RANKS(two_users, 4, .no_init = true);
}

static void some_never_come(struct rank *rank)
{
	uint64_t start = cc_now();

	rank->config.nranks = 6;
	rank->config.rank = 1 + rank->rank;
	rank->config.timeout_ms = rank->rank == rank->arg ? 500 : -1;
	meet_all(rank);
	/* Rank 0 hosts the meeting, and either it or a guest is the first to give up. */
	cc_nap(rank->rank ? 50 * CC_MSEC : 0);
	CHECK_EQ(-ETIMEDOUT, collcomm_init(&rank->comm, &rank->config));
	CHECK_SAYS("ranks 0, 3-5 of 6 did not join within 500 ms");
	CHECK(!rank->comm && cc_now() - start >= 500 * CC_MSEC);
}

TEST_F(ranks, ranks_that_never_come_are_named_even_the_root)
{
	for (int impatient = 0; impatient < 2; impatient++)
		ASSERT_RANKS(some_never_come, 2, variant->threads, impatient, .no_init = true);
}

static void all_claim_rank_0(struct rank *rank)
{
	rank->config.rank = 0;
	meet_all(rank);
	CHECK_EQ(-EPROTO, collcomm_init(&rank->comm, &rank->config));
	CHECK_SAYS("both claim to be rank 0");
}

TEST_F(ranks, a_duplicate_rank_is_an_error_for_all)
{
	ASSERT_RANKS(all_claim_rank_0, 3, variant->threads, .no_init = true);
}

static const struct {
	const char *variable;
	const char *value;
	int errors[2]; /* rank 1's, and the others' */
	const char *words;
} odd_settings[] = {
	{ "COLLCOMM_NRANKS", "2", { -EPROTO, -EPROTO }, "nranks" },
	{ "COLLCOMM_ROOT", "1", { -EPROTO, -EPROTO }, "root" },
	{ "COLLCOMM_DETERMINISTIC", "1", { -EPROTO, -EPROTO }, "deterministic" },
	{ "COLLCOMM_ALGORITHM", "ring", { -EPROTO, -EPROTO }, "COLLCOMM_ALGORITHM" },
	{ "COLLCOMM_TRANSPORTS", "verbs", { -ENODEV, -ENODEV }, "rank 1 does not allow tcp" },
	{ "COLLCOMM_ALGORITHM", "rng", { -EINVAL, -EPROTO }, "\"rng\"" },
};

static void one_differs_and_all_retry(struct rank *rank)
{
	const typeof(odd_settings[0]) *odd = &odd_settings[rank->arg / 2];
	struct collcomm_config config = rank->config;

	config.nranks = COLLCOMM_DEFAULT;
	set_variable("COLLCOMM_NRANKS", rank->nranks);
	setenv("COLLCOMM_INTERFACES", "lo", 1);
	prefer_tcp();
	if (rank->rank == 1)
		setenv(odd->variable, odd->value, 1);
	meet_all(rank);
	/* The odd one is the host, or a guest. */
	cc_nap(rank->rank == rank->arg % 2 ? 0 : 20 * CC_MSEC * (1 + rank->rank / 2));
	CHECK_EQ(odd->errors[rank->rank != 1], collcomm_init(&rank->comm, &config));
	CHECK_SAYS(odd->words);
	unsetenv(odd->variable);
	init_and_sum(rank, &rank->config, 0);
}

TEST(a_setting_that_differs_is_named_to_all_and_init_can_be_tried_again)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(odd_settings); i++)
		ASSERT_RANKS(one_differs_and_all_retry, 3, .arg = i, .no_init = true);
}

static void refuse(struct collcomm_config config, int err, const char *words)
{
	struct collcomm_comm *comm = (void *)words;

	CHECK_EQ(err, collcomm_init(&comm, &config));
	CHECK_SAYS(words);
	CHECK(!comm);
}

#define REFUSE(field, value, err, words)                              \
	do {                                                          \
		struct collcomm_config config = COLLCOMM_CONFIG_INIT; \
		config.field = (value);                               \
		refuse(config, err, words);                           \
	} while (0)

TEST(bad_fields_are_named)
{
	struct collcomm_config two_ways = COLLCOMM_CONFIG_INIT;
	struct collcomm_id id, unended;
	char long_name[1026] = "";

	memset(long_name, 'x', sizeof(long_name) - 1);
	memset(&unended, 'a', sizeof(unended));
	REFUSE(size, 0, -EINVAL, "COLLCOMM_CONFIG_INIT");
	REFUSE(size, SIZE_MAX, -E2BIG, "config.size");
	REFUSE(flags, 2, -EINVAL, "config.flags");
	REFUSE(flags, 1ULL << 63, -EINVAL, "config.flags");
	REFUSE(nranks, 0, -EINVAL, "1 to 16384");
	REFUSE(nranks, 16385, -EINVAL, "1 to 16384");
	REFUSE(nranks, 2, -EINVAL, "no rank is given");
	REFUSE(rank, 1, -EINVAL, "no nranks is given");
	REFUSE(root, 1, -EINVAL, "root is 1");
	REFUSE(deterministic, 2, -EINVAL, "deterministic is 2");
	REFUSE(timeout_ms, -2, -EINVAL, "timeout_ms is -2");
	REFUSE(reserved, 1, -EINVAL, "reserved");
	REFUSE(domain, long_name, -EINVAL, "longer than 1024");
	REFUSE(transports, "shm,pigeon", -EINVAL, "\"pigeon\"");
	REFUSE(transports, ",", -EINVAL, "names none");
	if (!has_module())
		REFUSE(transports, "kmod", -ENODEV, "kmod is the only transport allowed");
	REFUSE(id, &unended, -EINVAL, "collcomm_id_create()");
	REFUSE(address, "localhost", -EINVAL, "host:port");
	ASSERT_EQ(0, collcomm_id_create(&id, NULL));
	two_ways.id = &id;
	two_ways.exchange = gather_on_board;
	refuse(two_ways, -EINVAL, "at most one");
	ASSERT_EQ(-EINVAL, collcomm_init(NULL, NULL));
	ASSERT_EQ(-EINVAL, collcomm_id_create(NULL, NULL));
	ASSERT_EQ(-EINVAL, collcomm_id_create(&id, "localhost:0"));
}

TEST(bad_variables_are_named_unless_a_field_overrides_them)
{
	static const char *const names[] = { "COLLCOMM_RANK",	    "COLLCOMM_NRANKS",
					     "COLLCOMM_ROOT",	    "COLLCOMM_DETERMINISTIC",
					     "COLLCOMM_TIMEOUT_MS", "COLLCOMM_ISA",
					     "COLLCOMM_ALGORITHM" };
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;
	struct rank rank = {};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(names); i++) {
		setenv(names[i / 2], i % 2 ? "1x" : "99999999999999999999", 1);
		refuse(config, -EINVAL, names[i / 2]);
		unsetenv(names[i / 2]);
	}
	setenv("COLLCOMM_TIMEOUT_MS", "soon", 1);
	setenv("COLLCOMM_ALGORITHM", "Halving_Doubling", 1);
	setenv("COLLCOMM_NRANKS", "", 1);
	config.timeout_ms = 5;
	init_and_sum(&rank, &config, 0);
	ASSERT_STREQ("halving-doubling", stats_of(rank.comm).algorithm);
	start_again(&rank);
}

TEST(structs_may_be_shorter_or_longer)
{
	struct collcomm_stats stats = { .size = offsetof(struct collcomm_stats, staged_bytes),
					9,
					9 };
	union {
		struct collcomm_config config;
		char bytes[256];
	} given;
	struct rank rank = {};

	for (size_t size = sizeof(size_t); size <= sizeof(given); size++) {
		memset(&given, 0, sizeof(given));
		given.config = (struct collcomm_config)COLLCOMM_CONFIG_INIT;
		given.config.size = size;
		memset(given.bytes + size, 0x77, sizeof(given) - size);
		ASSERT_EQ(0, collcomm_init(&rank.comm, &given.config));
		start_again(&rank);
	}
	given.bytes[255] = 1;
	ASSERT_EQ(-E2BIG, collcomm_init(&rank.comm, &given.config));
	init_and_sum(&rank, NULL, 0);
	ASSERT_EQ(0, collcomm_get_stats(rank.comm, &stats));
	ASSERT_EQ(1, stats.calls);
	ASSERT_EQ(9, stats.staged_bytes);
	start_again(&rank);
}

static char directory[256];

/* With a path too long for a socket's address, if asked. */
static void use_socket_directory(bool long_path)
{
	snprintf(directory, sizeof(directory), "/tmp/collcomm-test-%0*d-XXXXXX",
		 long_path ? 120 : 1, 0);
	CHECK(mkdtemp(directory));
	setenv("COLLCOMM_SOCKET_DIR", directory, 1);
}

static void in_own_namespaces(struct rank *rank)
{
	enter_namespaces(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWNS | CLONE_NEWPID);
	if (!getenv("COLLCOMM_SOCKET_DIR")) {
		meet_by_exchange(rank);
		rank->config.transports = "shm";
		CHECK_EQ(-ENODEV, collcomm_init(&rank->comm, &rank->config));
		CHECK_SAYS("COLLCOMM_SOCKET_DIR");
		_exit(0);
	}
	CHECK_OK(collcomm_init(&rank->comm, &rank->config));
	CHECK_CALL(rank->comm, CC_MIB / 4, COLLCOMM_FLOAT32,
		   .memory = open_arena(rank->comm, CC_MIB).memory);
	/* Every rank is process 1, and yet its death is seen. */
	if (rank->rank != 2)
		CHECK_EQ(-ECONNRESET, try_sum(rank->comm, 8, 0));
	_exit(0);
}

TEST(ranks_in_separate_namespaces_meet_in_a_directory_or_are_told_to)
{
	if (!can_enter_namespaces())
		SKIP(return, "this user may not make namespaces");
	ASSERT_RANKS(in_own_namespaces, 3, .no_init = true);
	for (int long_path = 0; long_path < 2; long_path++) {
		use_socket_directory(long_path);
		ASSERT_RANKS(in_own_namespaces, 3, .no_init = true);
		ASSERT_EQ(0, rmdir(directory));
	}
}

/* The one file in the directory, once there is one. */
static struct sockaddr_un await_socket(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	uint64_t deadline = cc_deadline(cc_now(), PATIENCE_MS);
	char pattern[sizeof(directory) + 2];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/*", directory);
	while (glob(pattern, 0, NULL, &found)) {
		CHECK(cc_now() < deadline);
		cc_nap(CC_MSEC);
	}
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", found.gl_pathv[0]);
	globfree(&found);
	return address;
}

static void kill_the_host(struct rank *rank)
{
	if (!rank->rank)
		FAIL("init returned %d", collcomm_init(&rank->comm, &rank->config));
	await_socket();
	CHECK_OK(kill(rank->shared->pids[0], SIGKILL));
}

static void simply_meet(struct rank *rank)
{
	init_and_sum(rank, &rank->config, 0);
}

TEST(the_file_of_a_killed_host_is_removed_by_the_next_job)
{
	use_socket_directory(false);
	ASSERT_RANKS(kill_the_host, 2, .no_init = true, .killed = 1);
	ASSERT_EQ(-1, rmdir(directory));
	ASSERT_RANKS(simply_meet, 4, .no_init = true);
	ASSERT_EQ(0, rmdir(directory));
}

static void with_stray_callers(struct rank *rank)
{
	int strays[6];

	for (size_t i = 0; rank->rank && i < ARRAY_SIZE(strays); i++) {
		struct sockaddr_un address = await_socket();

		strays[i] = socket(AF_UNIX, SOCK_STREAM, 0);
		while (connect(strays[i], (struct sockaddr *)&address, sizeof(address)))
			CHECK_EQ(ECONNREFUSED, errno);
		if (i == 0)
			CHECK_EQ(5, send(strays[i], "hello", 5, MSG_NOSIGNAL));
		if (i == 1)
			close(strays[i]);
	}
	simply_meet(rank);
}

TEST(silent_or_foreign_connections_fail_nobody)
{
	use_socket_directory(false);
	ASSERT_RANKS(with_stray_callers, 2, .no_init = true);
	ASSERT_EQ(0, rmdir(directory));
}

static void without_standard_streams(struct rank *rank)
{
	static const char junk[512] = { [0 ... 511] = 0x74 };
	int log = dup(STDOUT_FILENO), err, written = 0;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		close(fd);
	err = collcomm_init(&rank->comm, &rank->config);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		written += write(fd, junk, sizeof(junk)) > 0;
	dup2(log, STDOUT_FILENO);
	CHECK_OK(err);
	CHECK_EQ(0, written);
	CHECK_OK(try_sum(rank->comm, 8, 0));
}

TEST(closed_standard_streams_are_not_taken_over)
{
	ASSERT_RANKS(without_standard_streams, 2, .no_init = true);
}

TEST_HARNESS_MAIN
