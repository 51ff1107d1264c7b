/* SPDX-License-Identifier: MIT */
/* A communicator's first error, and who has left it. */
#ifndef CC_HEALTH_FAILURE_H
#define CC_HEALTH_FAILURE_H

#include "channel/transport.h"

/* On whichever host it is. */
enum cc_presence cc_find_presence(const struct cc_transport *transport, unsigned int rank);

/*
 * Tells all ranks of a failure, unless they know one that is no later. @text, if not NULL, explains
 * it; only a rank's first is kept. Returns the failure that stands.
 */
uint64_t cc_post_failure(struct cc_transport *transport, uint64_t failure, const char *text);
/* The same for this host alone. */
uint64_t cc_put_failure(struct cc_transport *transport, uint64_t failure, const char *text);

/*
 * Ends the communicator because a put to this rank may be missing, though its signal may yet come.
 * Any thread may call it.
 */
void cc_post_lost_put(struct cc_transport *transport, int err, const char *text);

const char *cc_failure_text(const struct cc_transport *transport, uint64_t failure);
/* Makes a posted failure the thread's last error, and returns it. */
int cc_recall_failure(const struct cc_transport *transport, uint64_t failure);

/* Explains that the @missing ranks never came, and returns -ETIMEDOUT. */
int cc_explain_absence(const bool *missing, unsigned int nranks, int timeout_ms);

#endif
