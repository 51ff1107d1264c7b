// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "plan/order.h"

/* Whether two adjacent subtrees of a binary tree over @total leaves have one parent. */
static bool are_siblings(unsigned int first, unsigned int left, unsigned int right,
			 unsigned int total)
{
	if (left & (left - 1) || first % (2 * left))
		return false;
	return right == left || (right < left && first + left + right == total);
}

static bool may_add(const struct cc_hosts *hosts, struct cc_term left, struct cc_term right)
{
	unsigned int size = hosts->size[left.host];

	if (left.nhosts || right.nhosts)
		return left.nhosts && right.nhosts && left.host + left.nhosts == right.host &&
		       are_siblings(left.host, left.nhosts, right.nhosts, hosts->count);
	if (left.host != right.host || left.place + left.nranks != right.place)
		return false;
	if (size <= CC_CHAIN_RANKS)
		return !left.place;
	return are_siblings(left.place, left.nranks, right.nranks, size);
}

static struct cc_term add(const struct cc_hosts *hosts, struct cc_term left, struct cc_term right)
{
	left.nranks += right.nranks;
	left.nhosts = left.nhosts ? left.nhosts + right.nhosts :
				    left.nranks == hosts->size[left.host];
	return left;
}

static int compare(const void *a, const void *b)
{
	const struct cc_term *x = &((const struct cc_summand *)a)->term;
	const struct cc_term *y = &((const struct cc_summand *)b)->term;

	return x->host != y->host ? x->host - y->host : x->place - y->place;
}

void cc_order_summands(const struct cc_hosts *hosts, struct cc_summand *summands, size_t count)
{
	qsort(summands, count, sizeof(*summands), compare);
	for (size_t i = 0; i < count; i++) {
		struct cc_summand *last = &summands[i];

		last->sum = last->term;
		last->combines = 0;
		last->ends = true;
		for (size_t before = i; before--;) {
			struct cc_summand *other = &summands[before];

			if (!other->ends)
				continue;
			if (!may_add(hosts, other->sum, last->sum))
				break;
			last->sum = add(hosts, other->sum, last->sum);
			last->combines++;
			other->ends = false;
		}
	}
}
