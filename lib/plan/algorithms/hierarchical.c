// SPDX-License-Identifier: MIT
/*
 * Hierarchical collectives. Going up the tree, each team sends what its children hold to the items'
 * owners, who add it up: a reduce-scatter. Coming down, the owners send each child what it wants:
 * an allgather. With no level that shares out its work, that is a tree of leaders.
 *
 * In the two-shot form the top level is like the others, so one group does a plain two-shot. In the
 * one-shot form its ranks instead send each other all that the other wants, which saves a step.
 */
#include "plan/algorithms/barrier.h"
#include "plan/algorithms/hierarchical.h"
#include "plan/algorithms/sums.h"
#include "plan/algorithms/teams.h"

struct walk {
	struct cc_builder *builder;
	struct cc_division division;
	struct cc_shape shape;
	bool one_shot;
	bool goes_up;
	bool comes_down;
	struct cc_operand relayed; /* scratch memory for all items of the result */
};

/* Going up a rank sends what it holds, and coming down it receives what it wants. */
enum direction {
	UP = CC_IN,
	DOWN = CC_OUT,
};

static struct cc_range16 all_items(const struct walk *walk)
{
	return (struct cc_range16){ 0, walk->division.nitems };
}

/* The items that a child of @team has going up, or wants coming down. */
static struct cc_range16 items_of(const struct walk *walk, const struct cc_team *team,
				  unsigned int child, enum direction direction)
{
	struct cc_range16 positions =
		cc_positions(walk->division.tree, team->level - 1, team->first_child + child);
	bool has_root = walk->division.root >= 0 && cc_contains(positions, walk->division.root);

	if (cc_has(walk->shape, CC_ROOT_SENDS << direction) && !has_root)
		return (struct cc_range16){};
	/* What went up from the root's side is still there. */
	if (direction == DOWN && cc_has(walk->shape, CC_ROOT_SENDS) && has_root)
		return (struct cc_range16){};
	return cc_has(walk->shape, direction == UP ? CC_RECEIVES_EACH : CC_SENDS_EACH) ?
		       positions :
		       all_items(walk);
}

/* Where @rank keeps results, and data that is not folded. */
static struct cc_operand home(const struct walk *walk, unsigned int rank, struct cc_range16 items)
{
	if (!cc_length(items))
		return (struct cc_operand){};
	if (cc_has(walk->shape, CC_ROOT_SENDS) && rank == walk->shape.root)
		return cc_input(rank, items);
	if (!cc_has(walk->shape, CC_SENDS_EACH) && cc_uses(walk->shape, CC_OUT, rank))
		return cc_output(walk->builder, rank, items);
	return cc_part(walk->relayed, items);
}

static bool is_pushed(const struct walk *walk, unsigned int peer, struct cc_operand to)
{
	return cc_reaches(walk->builder, peer, CC_WRITE_OUTPUTS) && to.space == CC_OUTPUT &&
	       cc_has(walk->shape, CC_FOLDS);
}

static bool is_pulled(const struct walk *walk, unsigned int peer, struct cc_operand from)
{
	return cc_is_buffer(&from) &&
	       cc_reaches(walk->builder, peer,
			  from.space == CC_INPUT ? CC_READ_INPUTS : CC_READ_OUTPUTS);
}

/* What a step moves between this rank's home and each peer's. They meet only if it is @on. */
struct moves {
	struct move {
		uint16_t peer;
		bool on[2]; /* by whether it receives */
		struct cc_range16 items[2];
	} with[CC_MAX_TEAM];
	unsigned int count;
};

static void move_homes(const struct walk *walk, const struct moves *moves)
{
	struct cc_builder *builder = walk->builder;
	const struct move *move, *end = moves->with + moves->count;
	struct cc_operand pulled[CC_MAX_TEAM] = {};

	for (move = moves->with; move < end; move++) {
		struct cc_operand from = home(walk, builder->rank, move->items[false]);
		struct cc_operand to = home(walk, move->peer, move->items[false]);

		if (is_pushed(walk, move->peer, to))
			cc_add_copy(builder, from, to);
		if (is_pushed(walk, move->peer, to) || is_pulled(walk, move->peer, from))
			from = (struct cc_operand){};
		if (move->on[false])
			cc_send(builder, move->peer, from);
		from = home(walk, move->peer, move->items[true]);
		to = home(walk, builder->rank, move->items[true]);
		if (is_pushed(walk, move->peer, to))
			to = (struct cc_operand){};
		else if (is_pulled(walk, move->peer, from))
			pulled[move - moves->with] = from;
		if (move->on[true])
			cc_receive(builder, move->peer,
				   pulled[move - moves->with].space ? (struct cc_operand){} : to);
	}
	cc_exchange(builder);
	for (move = moves->with; move < end; move++)
		cc_add_copy(builder, pulled[move - moves->with],
			    home(walk, builder->rank, move->items[true]));
}

/* Going up, data goes to the owners of shares. Coming down it comes from them. */
static void move_shares(const struct walk *walk, const struct cc_team *team,
			enum direction direction)
{
	struct moves moves = { .count = team->size - 1 };

	for (unsigned int step = 1; step < team->size; step++) {
		unsigned int other = (team->own + step) % team->size;
		struct move *move = &moves.with[step - 1];
		bool from_owner = direction == DOWN;

		move->peer = team->ranks[other];
		move->on[from_owner] = cc_length(team->shares[other]);
		move->items[from_owner] =
			cc_common(team->shares[other], items_of(walk, team, team->own, direction));
		move->on[!from_owner] = cc_length(team->shares[team->own]);
		move->items[!from_owner] =
			cc_common(team->shares[team->own], items_of(walk, team, other, direction));
	}
	move_homes(walk, &moves);
}

static void move_wanted(const struct walk *walk, const struct cc_team *team)
{
	struct cc_range16 held = cc_common(team->items, items_of(walk, team, team->own, UP));
	struct cc_range16 wanted = cc_common(team->items, items_of(walk, team, team->own, DOWN));
	struct moves moves = { .count = team->size - 1 };

	for (unsigned int step = 1; step < team->size; step++) {
		unsigned int other = (team->own + step) % team->size;

		moves.with[step - 1] =
			(struct move){ team->ranks[other],
				       { true, true },
				       { cc_common(held, items_of(walk, team, other, DOWN)),
					 cc_common(wanted, items_of(walk, team, other, UP)) } };
	}
	move_homes(walk, &moves);
}

/* A child of one rank has only its input to give, which a peer may read where it is. */
static bool is_read_in_place(const struct walk *walk, const struct cc_team *team,
			     unsigned int child, unsigned int peer)
{
	return cc_reaches(walk->builder, peer, CC_READ_INPUTS) &&
	       cc_length(cc_positions(walk->division.tree, team->level - 1,
				      team->first_child + child)) == 1;
}

/* Where peers read a group's one partial sum from its owner's output, it needs no staging. */
static bool is_kept_in_output(const struct walk *walk, const struct cc_sums *sums)
{
	const struct cc_builder *builder = walk->builder;

	return builder->request.reach >= CC_READ_OUTPUTS && builder->topology->hosts.count == 1 &&
	       walk->shape.pattern == CC_PATTERN_ALLREDUCE && !walk->one_shot && walk->comes_down &&
	       builder->request.widths == CC_SAME_WIDTHS &&
	       cc_length(cc_positions(sums->tree, sums->level, sums->group)) > 1 &&
	       !cc_sums_of(builder, sums->tree, sums->level, sums->group, cc_item(0)).data.lead;
}

/* Returns the group's terms for this rank's share. With @to_all, even an empty share is sent. */
static struct cc_sums fold_shares(const struct walk *walk, const struct cc_team *team,
				  struct cc_sums held, bool to_all)
{
	const struct cc_tree *tree = walk->division.tree;
	struct cc_builder *builder = walk->builder;
	struct cc_range16 own = team->shares[team->own];
	unsigned int group = cc_tree_find(tree, team->level, tree->position[builder->rank]);
	struct cc_sums children[CC_MAX_TEAM],
		sums = cc_sums_of(builder, tree, team->level, group, own);

	children[team->own] = held;
	held.data.transient = !to_all && !cc_length(own);
	for (unsigned int step = 1; step < team->size; step++) {
		unsigned int other = (team->own + step) % team->size, peer = team->ranks[other];
		struct cc_sums *child = &children[other];

		if (is_kept_in_output(walk, &held) && cc_length(team->shares[other]))
			cc_send(builder, peer, (struct cc_operand){});
		else if ((to_all || cc_length(team->shares[other])) &&
			 !is_read_in_place(walk, team, team->own, peer))
			cc_send_sums(builder, peer, &held, team->shares[other]);
		*child = cc_sums_of(builder, tree, team->level - 1, team->first_child + other, own);
		if (is_read_in_place(walk, team, other, peer)) {
			child->data = cc_input(peer, own);
		} else if (is_kept_in_output(walk, child) && cc_length(own)) {
			cc_receive(builder, peer, (struct cc_operand){});
			child->data = cc_output(builder, peer, own);
		} else if (to_all || cc_length(own)) {
			child->data = cc_receive(builder, peer, child->data);
		}
	}
	cc_exchange(builder);
	if (!cc_length(own))
		return sums;
	sums.data = team->level == tree->top || is_kept_in_output(walk, &sums) ?
			    home(walk, builder->rank, own) :
			    cc_scratch(builder, sums.data);
	cc_add_sums(builder, children, team->size, &sums);
	return sums;
}

/* A rank of a small group may own several parts. All ranks take them in one order. */
static void visit(const struct walk *walk, unsigned int level, struct cc_range16 items,
		  struct cc_sums held)
{
	struct cc_builder *builder = walk->builder;
	bool top = level == walk->division.tree->top, folds = cc_has(walk->shape, CC_FOLDS);
	unsigned int scratch = builder->scratch;
	struct cc_team team;

	cc_find_team(&team, &walk->division, level, builder->rank, items);
	if (top && walk->one_shot) {
		for (unsigned int i = 0; i < team.size; i++)
			team.shares[i] = cc_common(items, items_of(walk, &team, i, DOWN));
		if (folds)
			fold_shares(walk, &team, held, true);
		else
			move_wanted(walk, &team);
		builder->scratch = scratch;
		return;
	}
	if (walk->goes_up && team.size > 1 && folds)
		held = fold_shares(walk, &team, held, false);
	else if (walk->goes_up && team.size > 1)
		move_shares(walk, &team, UP);
	for (unsigned int nth = 0; !top && nth < team.nparts; nth++) {
		struct cc_range16 part = cc_nth_part(items, team.nparts, nth);

		if (cc_contains(team.shares[team.own], part.first))
			visit(walk, level + 1, part, held);
	}
	/* A result that is wider than its inputs cannot replace them in their slots. */
	builder->bank = top && cc_result_width(builder->request.widths);
	if (walk->comes_down)
		move_shares(walk, &team, DOWN);
	builder->bank = 0;
	builder->scratch = scratch;
}

/* At the lowest level. Hosts may differ in their reach, so only a lone one can count on that. */
static bool needs_no_slots(const struct walk *walk)
{
	const struct cc_builder *builder = walk->builder;

	if (builder->topology->hosts.count > 1)
		return false;
	if (walk->shape.pattern == CC_PATTERN_REDUCE)
		return builder->request.reach == CC_WRITE_OUTPUTS && walk->division.tree->top == 1;
	return walk->shape.pattern == CC_PATTERN_ALLREDUCE &&
	       builder->request.reach >= CC_READ_OUTPUTS;
}

static void note_message_sizes(const struct walk *walk)
{
	const struct cc_builder *builder = walk->builder;
	const struct cc_tree *tree = walk->division.tree;
	unsigned int results = 1 << cc_result_width(builder->request.widths);
	struct cc_plan *plan = builder->plan;

	plan->network_ranks = 1;
	for (unsigned int level = 1; level <= tree->top; level++) {
		unsigned int *units = level <= tree->host_level ? &plan->slot_units :
								  &plan->network_units;
		unsigned int terms = cc_most_sum_units(builder, tree, level - 1);
		unsigned int items = cc_largest_share(&walk->division, level,
						      walk->one_shot && level == tree->top);

		if (level == 1 && needs_no_slots(walk))
			continue;
		*units = max_size(*units, items * max_size(terms, results));
		if (level <= tree->host_level)
			plan->network_ranks *= walk->division.parts[level];
	}
}

/* A host's ranks may touch each other's buffers only in an order that their own messages fix. */
static void settle_host(struct cc_builder *builder)
{
	if (builder->request.reach && builder->topology->hosts.count > 1)
		cc_add_barrier(builder, builder->topology->tree.host_level);
}

/* Where results come down another tree than the sums went up, they first go to its owners. */
static void hand_over(const struct walk *walk, const struct cc_division *from)
{
	const struct cc_division *to = &walk->division;
	unsigned int me = walk->builder->rank;

	for (unsigned int item = 0; item < to->nitems; item++) {
		unsigned int sender = cc_owner(from, from->tree->top, 0, item);
		unsigned int receiver = cc_owner(to, to->tree->top, 0, item);
		struct moves moves = { { { sender == me ? receiver : sender, .on = {} } }, 1 };

		moves.with->on[receiver == me] = true;
		moves.with->items[receiver == me] = cc_item(item);
		if (sender != receiver && (sender == me || receiver == me))
			move_homes(walk, &moves);
	}
}

static void use_tree(struct walk *walk, const struct cc_tree *tree, unsigned int spread)
{
	cc_divide(&walk->division, tree, spread);
	walk->division.root = cc_has(walk->shape, CC_ROOT_SENDS | CC_ROOT_RECEIVES) ?
				      tree->position[walk->shape.root] :
				      -1;
	walk->division.by_terms = walk->builder->request.order == CC_TREE_ORDER && walk->goes_up &&
				  spread == tree->top && !cc_has_blocks(walk->shape);
	note_message_sizes(walk);
}

static void walk_tree(const struct walk *walk)
{
	const struct cc_tree *tree = walk->division.tree;
	unsigned int me = walk->builder->rank;

	visit(walk, 1, all_items(walk),
	      (struct cc_sums){ tree, 0, tree->position[me], cc_input(me, all_items(walk)) });
}

static void build(struct cc_builder *builder, const struct cc_tree *tree, unsigned int spread,
		  bool one_shot)
{
	struct walk walk = { builder, .shape = builder->request.shape, one_shot, true, true };
	const struct cc_tree *sum_tree = &builder->topology->sum_tree;
	unsigned int me = builder->rank, nparts = cc_divide(&walk.division, tree, spread);
	struct cc_range16 own = cc_item(tree->position[me]);
	struct cc_plan *plan = builder->plan;

	if (!cc_has_blocks(walk.shape))
		plan->nitems = nparts;
	walk.division.nitems = plan->nitems;
	walk.relayed = cc_unplaced(all_items(&walk), 0);
	if (cc_has(walk.shape, CC_SENDS_EACH | CC_ROOT_RECEIVES))
		walk.relayed = cc_scratch(builder, walk.relayed);
	walk.relayed.transient = walk.shape.pattern == CC_PATTERN_REDUCE;
	if (cc_has(walk.shape, CC_RECEIVES_EACH))
		cc_add_copy(builder, cc_input(me, own), home(&walk, me, own));
	builder->defers = !spread && !builder->request.reach;
	if (tree == &builder->topology->tree && sum_tree->nranks && spread == tree->top &&
	    builder->request.order == CC_TREE_ORDER && !cc_has_blocks(walk.shape)) {
		struct walk up = walk;

		up.comes_down = false;
		use_tree(&up, sum_tree, sum_tree->top);
		walk_tree(&up);
		walk.goes_up = false;
		use_tree(&walk, tree, spread);
		settle_host(builder);
		hand_over(&walk, &up.division);
		settle_host(builder);
		plan->slot_units = plan->slot_units ?: 1;
	} else {
		use_tree(&walk, tree, spread);
	}
	walk_tree(&walk);
	builder->defers = false;
	if (cc_has(walk.shape, CC_SENDS_EACH))
		cc_add_copy(builder, home(&walk, me, own), cc_output(builder, me, own));
	else if (cc_has(walk.shape, CC_ROOT_SENDS) && me == walk.shape.root)
		cc_add_copy(builder, cc_input(me, all_items(&walk)),
			    cc_output(builder, me, all_items(&walk)));
	/* The caller may change its buffers on return. One group that pushes has just exchanged. */
	if (builder->request.reach && (builder->request.reach != CC_WRITE_OUTPUTS ||
				       tree->top > 1 || !cc_has(walk.shape, CC_FOLDS)))
		cc_add_barrier(builder, builder->topology->tree.host_level);
}

void cc_build_hierarchical_one_shot(struct cc_builder *builder)
{
	const struct cc_topology *topology = builder->topology;
	struct cc_plan_request request = builder->request;
	/* Leaders of groups that can add nothing would have work for every rank of their host. */
	bool by_sums = topology->sum_tree.nranks && !request.spread &&
		       request.order == CC_TREE_ORDER && !cc_has_blocks(request.shape);

	build(builder, by_sums ? &topology->sum_tree : &topology->tree, request.spread, true);
}

void cc_build_hierarchical_two_shot(struct cc_builder *builder)
{
	build(builder, &builder->topology->tree, builder->topology->tree.top, false);
}

/* Rabenseifner's algorithm is the two-shot form on a tree of pairs. */
void cc_build_halving_doubling(struct cc_builder *builder)
{
	build(builder, &builder->topology->binary_tree, builder->topology->binary_tree.top, false);
}
