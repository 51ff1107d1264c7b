/* SPDX-License-Identifier: MIT */
/* The root gives each guest a place in the tree. */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_PLACING_H
#define CC_BOOTSTRAP_RENDEZVOUS_PLACING_H

#include "bootstrap/rendezvous_state.h"

/* It starts as zeros. */
struct cc_placing {
	struct cc_rendezvous *rendezvous;
	int arrivals[CC_APPROACHES];
	struct cc_placement
		*parents[CC_APPROACHES]; /* by position: where each listens, once it does */
};

/* The second follows even if there is no memory. */
int cc_placing_begin(struct cc_placing *placing, struct cc_rendezvous *rendezvous);
void cc_placing_end(struct cc_placing *placing);
/* For a child that has just been adopted. */
void cc_placing_add(struct cc_placing *placing, struct cc_child *child, enum cc_approach approach);
/* After a poll. Hears the children, and places those whose parents listen. */
int cc_placing_step(struct cc_placing *placing);
bool cc_placing_is_done(const struct cc_placing *placing);
/* If it is not done in time. Returns the error. */
int cc_placing_explain_delay(const struct cc_placing *placing, int timeout_ms);

#endif
