// SPDX-License-Identifier: MIT
/*
 * Launchers nest and variables are inherited, so no order of preference is right. The innermost
 * launcher is the one whose variables go back through the fewest of this process's ancestors.
 */
#include "base/settings.h"
#include "bootstrap/launchers/launcher_choice.h"
#include "bootstrap/launchers/launcher_table.h"

static bool may_be_equal(int a, int b)
{
	return a == b || a == COLLCOMM_DEFAULT || b == COLLCOMM_DEFAULT;
}

static bool fits_in(const struct cc_claim *claim, int nranks)
{
	return nranks == COLLCOMM_DEFAULT || (claim->numbers[CC_ITS_LOCAL_RANKS] <= nranks &&
					      claim->numbers[CC_ITS_LOCAL_RANK] < nranks);
}

bool cc_claims_agree(const struct cc_claim *a, const struct cc_claim *b)
{
	return !a->unreadable && !b->unreadable &&
	       may_be_equal(cc_claimed_rank(a), cc_claimed_rank(b)) &&
	       may_be_equal(cc_claimed_nranks(a), cc_claimed_nranks(b)) &&
	       fits_in(a, cc_claimed_nranks(b)) && fits_in(b, cc_claimed_nranks(a));
}

/* A script that copies one of its launcher's numbers into LOCAL_RANK, say, is no launcher. */
static bool is_partial_copy(struct cc_launcher_choice *choice, const struct cc_claim *claim)
{
	const struct cc_claim *other;

	if (cc_claim_is_whole(claim) ||
	    (!claim->launcher->by_hand && cc_claimed_rank(claim) != COLLCOMM_DEFAULT))
		return false;
	for (other = choice->claims; other < choice->claims + CC_LAUNCHERS; other++)
		if (other->launcher && cc_claim_is_whole(other) && cc_claimed_nranks(other) > 1 &&
		    cc_claims_agree(claim, other))
			return true;
	return false;
}

static bool is_further_in(const struct cc_claim *claim, const struct cc_claim *than)
{
	if (claim->age != than->age)
		return claim->age < than->age;
	/* A launcher's daemon has the last word, but a script may have run between it and us. */
	if (claim->by_daemon)
		return !than->launcher->by_hand || cc_claimed_nranks(than) == 1;
	return false;
}

static bool is_candidate(struct cc_launcher_choice *choice, const struct cc_claim *claim,
			 bool by_hand)
{
	return claim->launcher && !cc_claim_is(claim, CC_BY_COLLCOMM) &&
	       (by_hand || !claim->launcher->by_hand) && !is_partial_copy(choice, claim);
}

/* With @by_hand, the variables that scripts set are candidates too. */
static struct cc_claim *find_innermost(struct cc_launcher_choice *choice, bool by_hand,
				       struct cc_claim **rival)
{
	struct cc_claim *inner = NULL, *claim;

	for (claim = choice->claims; claim < choice->claims + CC_LAUNCHERS; claim++)
		if (is_candidate(choice, claim, by_hand) && (!inner || is_further_in(claim, inner)))
			inner = claim;
	*rival = NULL;
	for (claim = choice->claims; claim < choice->claims + CC_LAUNCHERS; claim++) {
		if (claim == inner || !is_candidate(choice, claim, by_hand) || !inner ||
		    claim->age != inner->age)
			continue;
		if (!cc_claims_agree(inner, claim)) {
			if (!*rival && !is_further_in(inner, claim))
				*rival = claim;
		} else if (inner->launcher->by_hand || !claim->launcher->by_hand) {
			/* One launcher may set several families of variables, each with a part. */
			for (int i = 0; i <= CC_ITS_NRANKS; i++)
				if (inner->numbers[i] == COLLCOMM_DEFAULT)
					inner->numbers[i] = claim->numbers[i];
		}
	}
	return inner;
}

static bool came_by_daemon(struct cc_launcher_choice *choice, unsigned int age)
{
	const struct cc_claim *claim;

	for (claim = choice->claims; claim < choice->claims + CC_LAUNCHERS; claim++)
		if (claim->launcher && claim->by_daemon && claim->age == age)
			return true;
	return false;
}

static void weigh_own(struct cc_launcher_choice *choice)
{
	struct cc_claim *own = choice->own, *inner = choice->inner;

	if (own->age > inner->age) {
		/* The size that a launcher leaves out may be given to its command. */
		if (cc_claim_is_whole(own) || cc_claim_is_whole(inner))
			choice->own = NULL;
		return;
	}
	if (own->age == inner->age && !cc_claims_agree(own, inner)) {
		bool by_daemon = came_by_daemon(choice, own->age);

		/* `collcomm run` would have been the parent itself. */
		if (by_daemon && cc_setting(CC_SETTING_RUN)) {
			choice->own = NULL;
			return;
		}
		/* A daemon may have passed them on, and nobody would notice jobs of one. */
		if (by_daemon || cc_claimed_nranks(own) == 1) {
			choice->rival = own;
			return;
		}
	}
	if (cc_claim_is_whole(own))
		choice->rival = NULL;
}

/* Rank 0 of a launcher that gives no size agrees with a job of one, and yet may have peers. */
static void doubt_size_of_one(struct cc_launcher_choice *choice)
{
	struct cc_claim *used = choice->own ?: choice->inner, *real = choice->real;

	if (used == real || cc_claimed_nranks(used) != 1 || real->age > used->age ||
	    cc_claimed_nranks(real) != COLLCOMM_DEFAULT)
		return;
	choice->inner = real;
	choice->rival = used;
}

void cc_choose_launcher(struct cc_launcher_choice *choice)
{
	struct cc_claim *own = &choice->claims[CC_BY_COLLCOMM];

	cc_read_claims(choice->claims);
	if (cc_claimed_nranks(own) == 1 && cc_claimed_rank(own) == COLLCOMM_DEFAULT)
		own->numbers[CC_ITS_RANK] = 0;
	choice->own = own->launcher ? own : NULL;
	choice->real = find_innermost(choice, false, &choice->rival);
	choice->inner = find_innermost(choice, true, &choice->rival);
	if (choice->own && choice->inner)
		weigh_own(choice);
	if (choice->real && !choice->rival)
		doubt_size_of_one(choice);
}
