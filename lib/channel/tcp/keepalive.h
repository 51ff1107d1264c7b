/* SPDX-License-Identifier: MIT */
/*
 * TCP keep-alives stop a firewall from forgetting an idle connection. They also tell a dead host
 * from a late rank, since a kernel sends and answers them for a process that is stopped or slow.
 */
#ifndef CC_CHANNEL_TCP_KEEPALIVE_H
#define CC_CHANNEL_TCP_KEEPALIVE_H

#include "base/clock.h"
#include "base/util.h"

/* A host is lost once nothing has come from it for this long. */
#define CC_SILENCE_S 20
#define CC_SILENCE (CC_SILENCE_S * CC_SEC)

/* How long a socket is idle before it probes. Both ends must choose the same. */
enum cc_idle_time {
	CC_CONTROL_IDLE_S = 2, /* for the few by which a host is watched */
	CC_DATA_IDLE_S = 10,
};

/* The kernel ends the connection a little after CC_SILENCE, but only if it has nothing to send. */
void cc_keep_alive(int socket, enum cc_idle_time idle);

/* Silence is counted in checks and not in time, so a suspended process or guest finds none. */
#define CC_SILENCE_CHECK_PERIOD (CC_CONTROL_IDLE_S * CC_SEC)
#define CC_SILENCE_CHECKS (CC_SILENCE / CC_SILENCE_CHECK_PERIOD)

/* For one socket. It starts as zeros. */
struct cc_silence {
	uint32_t segments; /* that had come at the last check */
	unsigned int checks; /* in a row that found no more */
};

/* Whether it has been silent for half of the time after which its host is lost. */
static inline bool cc_is_suspect(const struct cc_silence *silence)
{
	return silence->checks >= CC_SILENCE_CHECKS / 2;
}

/* Each of these two is 0 if the kernel does not say. */

/*
 * Counts all that has come, the peer's probes too, which go on while its window is closed. It is
 * also 0 once either end has closed the connection.
 */
uint32_t cc_segments_received(int socket);
/* Since the last data or acknowledgment. It is only for a socket whose window never closes. */
uint64_t cc_silent_time(int socket);

/* For ranks whose hosts are silent, of which there is at least one. Returns the error. */
int cc_explain_silence(const bool *lost, int nranks);

#endif
