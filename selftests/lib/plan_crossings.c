// SPDX-License-Identifier: GPL-2.0
/*
 * The bytes that a large AllReduce moves across each boundary of a machine, against the least that
 * the order of the sum allows. That least uses nothing of lib/plan, and is found for one element
 * and one kind of domain at a time.
 *
 * The sum is an expression tree whose leaves lie in their ranks' domains. Each addition may be done
 * in any domain, and an operand that was made in another costs its size. A walk from the leaves
 * finds, for every subtree and domain, the cheapest way to have that subtree's value there.
 * Integers may be added in any order, so all domains but one send one value. In both cases the
 * result must then enter each of the other domains.
 */
#include <math.h>

#include "support/harness.h"
#include "support/layouts.h"
#include "support/ranks.h"

#define BYTES (64 * CC_MIB)
#define CHAINED_RANKS 16
#define MOST_RANKS 1024
#define MOST_DOMAINS 128

static const struct type {
	const char *name;
	enum cc_arithmetic arithmetic;
	unsigned int bytes;
	unsigned int partial_bytes;
} types[] = {
	{ "int32", CC_INTEGERS, 4, 4 },
	{ "float32", CC_FLOATS, 4, 4 },
	{ "bfloat16", CC_HALVES, 2, 4 },
};

struct domains {
	unsigned int count;
	unsigned int of[MOST_RANKS];
};

/* The bytes that it takes to have a value in each domain. */
struct value {
	unsigned int cost[MOST_DOMAINS];
};

static void find_domains(struct domains *domains, const struct cluster *cluster,
			 enum cc_domain kind)
{
	domains->count = 0;
	for (unsigned int rank = 0; rank < cluster->nranks; rank++) {
		unsigned int first = 0;

		while (memcmp(&cluster->localities[first].id[kind],
			      &cluster->localities[rank].id[kind],
			      (CC_DOMAINS - kind) * sizeof(uint16_t)) != 0)
			first++;
		domains->of[rank] = first == rank ? domains->count++ : domains->of[first];
	}
	CHECK(domains->count <= MOST_DOMAINS);
}

static unsigned int cheapest(const struct value *value)
{
	unsigned int least = UINT_MAX;

	for (int i = 0; i < MOST_DOMAINS; i++)
		least = min_size(least, value->cost[i]);
	return least;
}

static struct value add(struct value sum, const struct value *other, const struct type *type)
{
	unsigned int fetched;

	for (int i = 0; i < MOST_DOMAINS; i++)
		sum.cost[i] += other->cost[i];
	fetched = cheapest(&sum) + type->partial_bytes;
	for (int i = 0; i < MOST_DOMAINS; i++)
		sum.cost[i] = min_size(sum.cost[i], fetched);
	return sum;
}

static struct value add_all(struct value *values, unsigned int count, bool chained,
			    const struct type *type)
{
	for (unsigned int i = 1; chained && i < count; i++)
		values[0] = add(values[0], &values[i], type);
	for (unsigned int step = 1; !chained && step < count; step *= 2)
		for (unsigned int i = 0; i + step < count; i += 2 * step)
			values[i] = add(values[i], &values[i + step], type);
	return values[0];
}

/* In these layouts, hosts are numbered in the order of their lowest ranks. */
static unsigned int least_bytes(const struct cluster *cluster, const struct domains *domains,
				const struct type *type)
{
	static struct value inputs[MOST_RANKS], hosts[MOST_DOMAINS];
	unsigned int results = (domains->count - 1) * type->bytes, nhosts = 0;

	if (type->arithmetic == CC_INTEGERS)
		return 2 * results;
	for (unsigned int done = 0; done < cluster->nranks; nhosts++) {
		unsigned int count = 0;

		for (unsigned int rank = 0; rank < cluster->nranks; rank++) {
			if (cluster->localities[rank].id[CC_DOMAIN_HOST] != nhosts)
				continue;
			for (unsigned int i = 0; i < MOST_DOMAINS; i++)
				inputs[count].cost[i] = i == domains->of[rank] ? 0 : type->bytes;
			count++;
		}
		hosts[nhosts] = add_all(inputs, count, count <= CHAINED_RANKS, type);
		done += count;
	}
	hosts[0] = add_all(hosts, nhosts, false, type);
	return cheapest(hosts) + results;
}

/* For one element: what is sent to ranks in other domains, and read or written in their buffers. */
static double planned_bytes(const struct cluster *cluster, const struct domains *domains,
			    const struct type *type, struct cc_plan_request request)
{
	struct cc_plan plan = {};
	double bytes = 0;

	for (unsigned int rank = 0; rank < cluster->nranks; rank++) {
		CHECK_OK(cc_plan_build(&plan, &cluster->topology, rank, request));
		for (const struct cc_task *task = plan.tasks; task < plan.tasks + plan.ntasks;
		     task++) {
			for (unsigned int i = 0; i < task->nsrc + task->ndst; i++) {
				const struct cc_operand *operand = &plan.operands[task->first + i];

				if (domains->of[operand->peer] != domains->of[rank] &&
				    (task->ndst ? cc_is_buffer(operand) :
						  task->kind == CC_NOTIFY_RECORD))
					bytes += (double)cc_units(operand) * type->bytes /
						 plan.nitems;
			}
		}
	}
	cc_plan_free(&plan);
	return bytes;
}

static struct cc_plan_request choose(struct cluster *cluster, const struct type *type,
				     enum cc_reach reach)
{
	struct cc_shape shape = { CC_PATTERN_ALLREDUCE };
	struct cc_plan_request request;
	struct cc_choice choice;

	CHECK_OK(cc_choose(&cluster->chooser, shape.pattern, type->arithmetic, BYTES, &choice));
	if (reach)
		choice = cc_choose_zero_copy(&cluster->chooser, shape.pattern, choice, false,
					     &reach);
	request = cc_request_for(&cluster->chooser, shape, type->arithmetic, choice);
	request.reach = reach;
	return request;
}

/* Returns the worst ratio, and prints each that is too high. */
static double compare(struct cluster *cluster, enum cc_domain kind, const struct type *type)
{
	static const char *const kinds[] = { "cache", "node", "socket", "host" };
	struct domains domains = {};
	unsigned int least;
	double worst = 0;

	find_domains(&domains, cluster, kind);
	least = least_bytes(cluster, &domains, type);
	for (int reach = CC_REACH_NOTHING; least && reach <= CC_WRITE_OUTPUTS; reach++) {
		struct cc_plan_request request = choose(cluster, type, reach);
		double ratio = planned_bytes(cluster, &domains, type, request) / least;

		/* A plan below the least would show that one of the two is counted wrongly. */
		CHECK(ratio > 0.999);
		if (ratio > 1.25)
			printf("# %s: %s crosses each %s %.3f times as much as the %u needed\n",
			       describe_request(cluster, request), type->name, kinds[kind], ratio,
			       least);
		worst = ratio > worst ? ratio : worst;
	}
	return worst;
}

static double worst_ratio(struct layout layout, enum cc_domain nearest)
{
	double worst = 0;

	for (int turns = 0; turns < 2; turns++) {
		struct cluster *cluster;

		layout.in_turns = turns;
		cluster = lay_out(layout);
		printf("# %s, %u ranks in %s:", cluster->name, cluster->nranks,
		       turns ? "turns" : "blocks");
		for (const struct type *type = types; type < types + ARRAY_SIZE(types); type++) {
			double of_type = 0;

			for (int kind = nearest; kind <= CC_DOMAIN_HOST; kind++)
				of_type = fmax(of_type, compare(cluster, kind, type));
			printf(" %s %.2f", type->name, of_type);
			worst = fmax(worst, of_type);
		}
		printf("\n");
		free_cluster(cluster);
	}
	return worst;
}

/* Worked by hand, for two sockets and 16-bit floats. */
TEST(the_least_is_right_in_simple_cases)
{
	static const struct {
		unsigned int nranks;
		bool in_turns;
		unsigned int bytes;
	} cases[] = {
		{ 2, false, 2 + 2 }, /* an input and the result */
		{ 16, false, 4 + 2 }, /* the first half of the chain */
		{ 32, false, 4 + 2 }, /* one half of the tree */
		{ 24, false, 4 + 4 + 2 }, /* the places 0 to 7, and 8 to 11 */
		{ 32, true, 16 * 2 + 2 }, /* one input of each pair */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cluster *cluster = lay_out((struct layout){
			"", 1, { cases[i].nranks }, .sockets = 2, .in_turns = cases[i].in_turns });
		struct domains domains;

		find_domains(&domains, cluster, CC_DOMAIN_SOCKET);
		EXPECT_EQ(cases[i].bytes, least_bytes(cluster, &domains, &types[2]));
		free_cluster(cluster);
	}
}

#define EXPECT_NEAR_LEAST(nearest, ...) \
	EXPECT_TRUE(worst_ratio((struct layout){ .name = __VA_ARGS__ }, nearest) <= 1.25)

TEST(two_sockets_of_12_dies)
{
	static const unsigned int on_a_die[] = { 1, 2, 4, 6, 8, 12, 16 };

	for (size_t i = 0; i < ARRAY_SIZE(on_a_die); i++)
		EXPECT_NEAR_LEAST(CC_DOMAIN_CACHE, "2 x 12 dies", 1, { 24 * on_a_die[i] }, 2, 1,
				  12);
	EXPECT_NEAR_LEAST(CC_DOMAIN_CACHE, "4 hosts of 2 x 12 dies", 4, { 192 }, 2, 1, 12);
}

TEST(four_numa_nodes)
{
	static const unsigned int on_a_node[] = { 6, 8, 12, 16, 24, 32, 128 };

	for (size_t i = 0; i < ARRAY_SIZE(on_a_node); i++) {
		EXPECT_NEAR_LEAST(CC_DOMAIN_CACHE, "4 nodes", 1, { 4 * on_a_node[i] }, 1, 4);
		EXPECT_NEAR_LEAST(CC_DOMAIN_CACHE, "2 x 2 nodes", 1, { 4 * on_a_node[i] }, 2, 2);
	}
}

/*
 * Each node holds three subtrees, such as the places 28 to 31, 32 to 47 and 48 to 55. The least has
 * neighbours swap their small ones first, and the plans have no such step.
 */
TEST(nodes_that_cut_the_order_into_many_pieces)
{
	EXPECT_TRUE(worst_ratio((struct layout){ .name = "4 nodes", 1, { 4 * 28 }, 1, 4 },
				CC_DOMAIN_CACHE) < 1.41);
}

TEST(uneven_hosts)
{
	EXPECT_NEAR_LEAST(CC_DOMAIN_CACHE, "uneven", 3, { 64, 32, 48 }, 2, 1, 2);
	EXPECT_NEAR_LEAST(CC_DOMAIN_CACHE, "uneven", 5, { 96, 24, 40 }, 2);
	EXPECT_NEAR_LEAST(CC_DOMAIN_CACHE, "uneven", 4, { 128, 1, 20, 64 }, 2, 2);
}

/* A host of up to 16 ranks is one group, whatever its caches. */
TEST(small_uneven_hosts)
{
	EXPECT_NEAR_LEAST(CC_DOMAIN_HOST, "small", 2, { 4 });
	EXPECT_NEAR_LEAST(CC_DOMAIN_HOST, "small", 3, { 4, 4, 3 });
	EXPECT_NEAR_LEAST(CC_DOMAIN_HOST, "small", 7, { 8, 1, 16, 5 });
	EXPECT_NEAR_LEAST(CC_DOMAIN_HOST, "small", 80, { 8, 7 });
}

TEST_HARNESS_MAIN
