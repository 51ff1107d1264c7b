/* SPDX-License-Identifier: MIT */
/* A guest takes the place in the tree that the root gives it. */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_BRANCH_H
#define CC_BOOTSTRAP_RENDEZVOUS_BRANCH_H

#include "bootstrap/rendezvous_state.h"

/* The root has admitted this rank. Returns 0 once all have come, CC_COME_AGAIN, or an error. */
int cc_join_tree(struct cc_rendezvous *rendezvous);

#endif
