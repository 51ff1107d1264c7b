// SPDX-License-Identifier: GPL-2.0
/* The threads and the idle time that a caller lends. */
#include <fenv.h>
#include <pthread.h>

#include "support/calls.h"
#include "support/harness.h"
#include "support/one_sided.h"

#define MOST_THREADS 5

RANKS_FIXTURE(ranks);

struct pool {
	struct collcomm_comm *comm;
	pthread_t caller;
	int nthreads;
	int uses;
};

struct work {
	void (*task)(int index, void *data);
	void *data;
	int index;
};

static void *do_work(void *arg)
{
	struct work *work = arg;

	fesetround(FE_UPWARD);
	work->task(work->index, work->data);
	CHECK_EQ(FE_UPWARD, fegetround());
	return NULL;
}

/* From the last task to the first, and every other time one after another. */
static void parallel_for(int ntasks, void (*task)(int index, void *data), void *data, void *arg)
{
	struct work works[MOST_THREADS];
	pthread_t threads[MOST_THREADS];
	struct pool *pool = arg;

	CHECK(ntasks >= 1 && ntasks <= pool->nthreads &&
	      pthread_equal(pool->caller, pthread_self()));
	CHECK_EQ(-EINVAL, collcomm_barrier(pool->comm, NULL));
	for (int i = ntasks - 1; i >= 0; i--) {
		works[i] = (struct work){ task, data, i };
		if (pool->uses % 2)
			task(i, data);
		else
			CHECK_OK(pthread_create(&threads[i], NULL, do_work, &works[i]));
	}
	for (int i = 0; pool->uses % 2 == 0 && i < ntasks; i++)
		CHECK_OK(pthread_join(threads[i], NULL));
	pool->uses++;
}

static void lend_threads(struct rank *rank)
{
	struct pool pool = { rank->comm, pthread_self(), 1 + 2 * rank->rank, 0 };
	struct arena arena = open_arena(rank->comm, 2 * CC_MIB);
	struct collcomm_stream *stream = new_stream();
	int uses;

	CHECK_EQ(-EINVAL, collcomm_set_parallel_for(rank->comm, parallel_for, &pool, 0));
	CHECK_EQ(-EINVAL, collcomm_set_parallel_for(rank->comm, parallel_for, &pool, 1025));
	CHECK_OK(collcomm_set_parallel_for(rank->comm, parallel_for, &pool, pool.nthreads));
	CHECK_OK(try_sum(rank->comm, 8 * CC_KIB, 0));
	CHECK_EQ(0, pool.uses);
	for (int seed = 0; seed < (SCALED_DOWN ? 4 : 16); seed++) {
		static const enum collcomm_dtype dtypes[] = { COLLCOMM_FLOAT32, COLLCOMM_BFLOAT16,
							      COLLCOMM_FLOAT16 };
		size_t channels = seed % 4 < 2 ? 0 : 1 + mix(seed, 0) % 1000;
		size_t count = (300000 + mix(seed, 1) % 100000) / (channels ?: 1) * (channels ?: 1);

		CHECK_CALL(rank->comm, count, dtypes[seed % 3],
			   channels ? COLLCOMM_SUM : COLLCOMM_AVG, seed,
			   .in_place = !channels && seed & 4, .exact = spans_hosts(rank->comm),
			   .skew = seed % 5, .memory = seed % 2 ? arena.memory : NULL,
			   .channels = channels);
	}
	CHECK_EQ(pool.nthreads > 1, pool.uses > 0);

	uses = pool.uses;
	memset(arena.memory, 0, CC_MIB);
	CHECK_OK(collcomm_allreduce(arena.memory, arena.memory, CC_MIB, COLLCOMM_INT8, COLLCOMM_SUM,
				    rank->comm, stream));
	CHECK_OK(finish_stream(stream));
	CHECK_OK(collcomm_set_parallel_for(rank->comm, NULL, NULL, 0));
	CHECK_OK(try_sum(rank->comm, CC_MIB, 0));
	CHECK_EQ(uses, pool.uses);
	close_arena(rank->comm, arena);
}

TEST_F(ranks, any_number_of_threads_gives_the_oracles_bits)
{
	ASSERT_RANKS(lend_threads, 3, .threads = variant->threads);
}

struct errand {
	struct rank *rank;
	pthread_t caller;
	int calls;
};

/* The peer comes only after many calls, some of which must be made while this rank sleeps. */
static void run_errand(void *arg)
{
	struct errand *errand = arg;

	CHECK(pthread_equal(errand->caller, pthread_self()));
	CHECK_EQ(-EINVAL, collcomm_barrier(errand->rank->comm, NULL));
	CHECK_SAYS("a hook");
	if (++errand->calls == 100)
		cc_nap(2 * CC_MSEC);
	if (errand->calls == 300)
		raise_flag(errand->rank, errand->rank->shared->values[0]);
}

static void wait_with_an_errand(struct rank *rank)
{
	struct errand errand = { rank, pthread_self(), 0 };
	struct collcomm_stream *stream = new_stream();
	int64_t value = 1;

	for (int form = 0; form < 3; form++) {
		if (rank->rank) {
			await_flag(rank, form);
		} else {
			errand.calls = 0;
			rank->shared->values[0] = form;
			CHECK_OK(collcomm_set_idle_hook(rank->comm, run_errand, &errand));
		}
		CHECK_OK(form == 1 ? collcomm_group_start() : 0);
		if (form < 2)
			CHECK_OK(add_up(&value, rank->comm, NULL));
		else
			CHECK_OK((rank->rank ? send_signal : await_signal)(rank->comm, !rank->rank,
									   0, NULL));
		CHECK_OK(form == 1 ? collcomm_group_end() : 0);
	}
	cc_nap(5 * CC_MSEC * rank->rank);
	CHECK_OK(add_up(&value, rank->comm, stream));
	CHECK_OK(finish_stream(stream));
	CHECK_EQ(8, value);
}

TEST_F(ranks, the_idle_hook_runs_in_the_caller_for_as_long_as_it_waits)
{
	ASSERT_RANKS(wait_with_an_errand, 2, .threads = variant->threads);
}

TEST_HARNESS_MAIN
