// SPDX-License-Identifier: MIT
/*
 * Bruck's all-to-all, for small blocks: a block hops by each set bit of the distance that it has to
 * go, so a rank has 2 log2 n peers. Scratch memory holds the blocks by that distance.
 */
#include "plan/algorithms/bruck.h"

/* Copies the blocks whose distance has the bit @hop between their places and a message. */
static unsigned int pack(struct cc_builder *builder, struct cc_operand blocks, unsigned int hop,
			 const struct cc_operand *message, bool unpacks)
{
	unsigned int packed = 0;

	for (unsigned int first = hop; first < blocks.nitems; first += 2 * hop) {
		struct cc_range16 run = { first, min_size(first + hop, blocks.nitems) };
		struct cc_range16 there = { packed, packed + cc_length(run) };

		if (message && unpacks)
			cc_add_copy(builder, cc_part(*message, there), cc_part(blocks, run));
		else if (message)
			cc_add_copy(builder, cc_part(blocks, run), cc_part(*message, there));
		packed = there.end;
	}
	return packed;
}

void cc_build_bruck(struct cc_builder *builder)
{
	const struct cc_tree *tree = &builder->topology->tree;
	unsigned int n = tree->nranks, me = builder->rank, own = tree->position[me];
	struct cc_operand blocks = cc_scratch(builder, cc_unplaced((struct cc_range16){ 0, n }, 0));

	builder->plan->slot_units = builder->topology->hosts.largest > 1 ? n / 2 : 0;
	builder->plan->network_units = n / 2;
	builder->bank = 1;
	cc_add_copy(builder, cc_input(me, (struct cc_range16){ own, n }),
		    cc_part(blocks, (struct cc_range16){ 0, n - own }));
	cc_add_copy(builder, cc_input(me, (struct cc_range16){ 0, own }),
		    cc_part(blocks, (struct cc_range16){ n - own, n }));
	for (unsigned int hop = 1; hop < n; hop *= 2) {
		struct cc_range16 items = { 0, pack(builder, blocks, hop, NULL, false) };
		struct cc_operand message = cc_send_room(builder, tree->rank_at[(own + hop) % n],
							 cc_unplaced(items, 0));

		pack(builder, blocks, hop, &message, false);
		message = cc_receive(builder, tree->rank_at[(own + n - hop) % n],
				     cc_unplaced(items, 0));
		cc_exchange(builder);
		pack(builder, blocks, hop, &message, true);
		builder->scratch = n;
	}
	for (unsigned int distance = 0; distance < n; distance++)
		cc_add_copy(builder, cc_part(blocks, cc_item(distance)),
			    cc_output(builder, me, cc_item((own + n - distance) % n)));
}
