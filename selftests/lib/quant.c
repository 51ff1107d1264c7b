// SPDX-License-Identifier: GPL-2.0
/* The quantized AllReduce. */
#include "support/calls.h"
#include "support/harness.h"

RANKS_FIXTURE(ranks);

static void worked_examples(struct rank *rank)
{
	static const struct {
		size_t count;
		size_t channels;
		double scales[2]; /* by rank */
		double offsets[2];
		double results[2]; /* for the short ones */
	} examples[] = {
		{ 16, 1, .scales = { 1, 1 } },
		{ 16, 16, .scales = { 1, 1 } },
		{ 2, 1, { 2, 2 }, { 0.5, 0.5 }, { 10, 6 } },
		{ 2, 1, { 2, 0.5 }, { 0.5, -1 }, { 4, -1.5 } },
	};
	static const int8_t pairs[2][2] = { { 1, -2 }, { 3, 4 } };

	for (size_t trial = 0; trial < 3 * ARRAY_SIZE(examples); trial++) {
		enum collcomm_dtype dtype = COLLCOMM_FLOAT16 + trial % 3;
		const typeof(examples[0]) *example = &examples[trial / 3];
		uint32_t scales[16], recv[16], offset = encode(dtype, example->offsets[rank->rank]);
		struct collcomm_quant quant = { scales, &offset, example->channels, dtype, 0 };
		int8_t send[16];

		for (size_t i = 0; i < example->count; i++) {
			send[i] = example->count == 2 ? pairs[rank->rank][i] : (int8_t)(i + 1);
			element_set(scales, dtype, i, encode(dtype, example->scales[rank->rank]));
		}
		CHECK_OK(collcomm_allreduce_quant(send, recv, example->count, &quant, rank->comm,
						  NULL));
		for (size_t i = 0; i < example->count; i++)
			CHECK_EQ(encode(dtype,
					example->count == 2 ? example->results[i] : 2 * (i + 1)),
				 element_get(recv, dtype, i));
	}
}

TEST_F(ranks, the_worked_examples_of_atb_and_ours)
{
	ASSERT_RANKS(worked_examples, 2, .threads = variant->threads);
}

static void every_shape(struct rank *rank)
{
	/* Rows and channels. The last three are wider than one band of scales. */
	static const size_t shapes[][2] = {
		{ 0, 1 },     { 0, 5 },	    { 1, 1 },	  { 77, 1 },	{ 200003, 1 },
		{ 1, 3 },     { 9, 7 },	    { 2000, 3 },  { 5, 129 },	{ 9, 4096 },
		{ 3, 11008 }, { 2, 16384 }, { 3, 16385 }, { 2, 40001 }, { 1, 70000 },
	};
	struct arena arena = open_arena(rank->comm, CC_MIB);

	for (size_t trial = 0; trial < (SCALED_DOWN ? 1 : 3) * ARRAY_SIZE(shapes); trial++) {
		const size_t *shape = shapes[trial % ARRAY_SIZE(shapes)];
		struct call call = { shape[0] * shape[1], .seed = trial, .channels = shape[1] };

		call.dtype = COLLCOMM_FLOAT16 + (trial + trial / ARRAY_SIZE(shapes)) % 3;
		call.offset = mix(trial, 1) % 3;
		call.skew = mix(trial, rank->rank) % 32;
		call.memory = mix(trial, 2) % 2 ? arena.memory : NULL;
		CHECK_OK(try_call(rank->comm, call));
	}
	close_arena(rank->comm, arena);
}

TEST_F(ranks, any_last_dimension_with_each_ranks_own_scales)
{
	for (int nranks = 1; nranks <= 5; nranks += 1 + nranks / 3)
		ASSERT_RANKS(every_shape, nranks, .threads = variant->threads);
}

TEST_F(ranks, the_same_bits_whatever_algorithm_is_forced)
{
	static const char *const names[] = { "one-shot", "two-shot", "ring" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		setenv("COLLCOMM_ALGORITHM", names[i], 1);
		ASSERT_RANKS(every_shape, 3, .threads = variant->threads);
	}
}

static void empty_first_call(struct rank *rank)
{
	struct collcomm_quant quant = { .channels = SIZE_MAX, .dtype = COLLCOMM_FLOAT16 };

	CHECK_OK(collcomm_allreduce_quant(NULL, NULL, 0, &quant, rank->comm, NULL));
}

TEST_F(ranks, an_empty_call_needs_no_buffers_or_scales)
{
	ASSERT_RANKS(empty_first_call, 2, .threads = variant->threads);
}

static void widest_of_atb(struct rank *rank)
{
	CHECK_CALL(rank->comm, 1 << 22, COLLCOMM_FLOAT16, .channels = 1 << 22,
		   .offset = WHOLE_OFFSET);
}

TEST(a_last_dimension_of_2_to_the_22)
{
	ASSERT_RANKS(widest_of_atb, .nranks = 2);
}

static void count_bytes(struct rank *rank)
{
	size_t count = 1 << 18, n = rank->nranks;
	struct collcomm_stats stats;

	CHECK_CALL(rank->comm, count, COLLCOMM_FLOAT32, .channels = 1);
	stats = stats_of(rank->comm);
	/* Two-shot brings in a share of each peer's int8, and then the other shares' results. */
	CHECK_EQ(rank->arg ? (n - 1) * count / n * (1 + 4) : (n - 1) * count, stats.peer_bytes);
}

TEST_F(ranks, inputs_travel_as_int8)
{
	for (int two_shot = 0; two_shot < 2; two_shot++) {
		setenv("COLLCOMM_ALGORITHM", two_shot ? "two-shot" : "one-shot", 1);
		ASSERT_RANKS(count_bytes, 8, variant->threads, .arg = two_shot, .hosts = 1);
	}
}

static void refuse(struct rank *rank, struct collcomm_quant quant, const char *words)
{
	static const int8_t send[8];
	float recv[8];

	CHECK_EQ(-EINVAL, collcomm_allreduce_quant(send, recv, 8, &quant, rank->comm, NULL));
	CHECK_SAYS(words);
}

static void bad_arguments(struct rank *rank)
{
	float values[8] = {};
	struct collcomm_quant good = { values, NULL, 1, COLLCOMM_FLOAT32, 0 };

	refuse(rank, (struct collcomm_quant){ values, NULL, 3, COLLCOMM_FLOAT32, 0 }, "divide");
	refuse(rank, (struct collcomm_quant){ values, NULL, 0, COLLCOMM_FLOAT32, 0 },
	       "channels is 0");
	refuse(rank, (struct collcomm_quant){ values, NULL, 1, COLLCOMM_FLOAT64, 0 }, "float64");
	refuse(rank, (struct collcomm_quant){ values, NULL, 1, COLLCOMM_INT8, 0 }, "int8");
	refuse(rank, (struct collcomm_quant){ values, NULL, 1, 99, 0 }, "dtype is 99");
	refuse(rank, (struct collcomm_quant){ values, NULL, 1, COLLCOMM_FLOAT32, 1 }, "flags");
	refuse(rank, (struct collcomm_quant){ NULL, NULL, 1, COLLCOMM_FLOAT32, 0 },
	       "scale is NULL");
	refuse(rank, (struct collcomm_quant){ values, (char *)values + 1, 1, COLLCOMM_FLOAT16, 0 },
	       "not aligned");
	CHECK_EQ(-EINVAL,
		 collcomm_allreduce_quant((int8_t *)values, values, 8, NULL, rank->comm, NULL));
	CHECK_SAYS("quant is NULL");
	CHECK_EQ(-EINVAL,
		 collcomm_allreduce_quant((int8_t *)values, values, 8, &good, rank->comm, NULL));
	CHECK_SAYS("overlaps");
	CHECK_CALL(rank->comm, 8, COLLCOMM_FLOAT32, .channels = 2);
}

TEST_F(ranks, bad_arguments_are_named_and_end_nothing)
{
	ASSERT_RANKS(bad_arguments, 2, .threads = variant->threads);
}

/* Tables that are equal are read as one, which must end as soon as either changes. */
static void change_one_scale(struct rank *rank)
{
	enum {
		CHANNELS = 1000,
		ROWS = 4
	};
	static __thread float scales[CHANNELS], sums[ROWS * CHANNELS];
	static __thread int8_t ones[ROWS * CHANNELS];
	float offset;
	struct collcomm_quant quant = { scales, &offset, CHANNELS, .dtype = COLLCOMM_FLOAT32 };

	memset(ones, 1, sizeof(ones));
	for (int call = 0; call < 60; call++) {
		int odd_rank = mix(call / 3, 0) % 4, odd_channel = call % 2 ? CHANNELS - 1 : 0;
		bool by_offset = mix(call / 3, 1) % 2;

		for (int channel = 0; channel < CHANNELS; channel++)
			scales[channel] = 1;
		scales[odd_channel] += rank->rank == odd_rank && !by_offset;
		offset = rank->rank == odd_rank && by_offset;
		CHECK_OK(collcomm_allreduce_quant(ones, sums, ARRAY_SIZE(sums), &quant, rank->comm,
						  NULL));
		for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
			CHECK_EQ(2 + (odd_rank < 2 && (by_offset || i % CHANNELS == odd_channel)),
				 sums[i]);
	}
}

TEST_F(ranks, equal_scales_may_come_to_differ_in_one_place)
{
	ASSERT_RANKS(change_one_scale, 2, .threads = variant->threads);
}

TEST_HARNESS_MAIN
