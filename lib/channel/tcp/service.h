/* SPDX-License-Identifier: MIT */
/* What the progress thread does for a network: it accepts, dials, stands by, and lands puts. */
#ifndef CC_CHANNEL_TCP_SERVICE_H
#define CC_CHANNEL_TCP_SERVICE_H

#include "channel/progress.h"
#include "channel/tcp/network.h"

struct cc_service;

/* These are called with the network's lock held. */
struct cc_service_ops {
	/* Admits or dismisses a visitor that claims a control connection. */
	void (*visit)(struct cc_service *service, struct cc_visitor *visitor);
	/* A connection could not be accepted, for the reason in the thread's last error. */
	void (*fail)(struct cc_service *service, int err);
	/* @peer does not listen any more. */
	void (*mourn)(struct cc_service *service, unsigned int peer);
};

struct cc_service {
	struct cc_progress_client handler;
	struct cc_network *network;
	const struct cc_service_ops *ops;
	bool is_short; /* of what it needs to accept a connection, in this turn */
};

/* The caller has filled in the network and the operations. Stop does nothing unless it started. */
int cc_service_start(struct cc_service *service, const struct cc_cpus *cpus);
void cc_service_stop(struct cc_service *service);

#endif
