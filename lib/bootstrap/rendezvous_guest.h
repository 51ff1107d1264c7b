/* SPDX-License-Identifier: MIT */
/* A guest finds the root, and proves the job's credential to it. */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_GUEST_H
#define CC_BOOTSTRAP_RENDEZVOUS_GUEST_H

#include "bootstrap/rendezvous_state.h"

/* Returns CC_CONNECTED or an error. */
int cc_rendezvous_reach_root(struct cc_rendezvous *rendezvous);
int cc_rendezvous_load_key(struct cc_rendezvous *rendezvous);
int cc_rendezvous_make_connector(struct cc_rendezvous *rendezvous, const struct cc_addresses *root);
/* Answers the greeting that the connector has had. */
int cc_rendezvous_claim(struct cc_rendezvous *rendezvous);
bool cc_rendezvous_is_refused(const struct cc_rendezvous *rendezvous);

#endif
