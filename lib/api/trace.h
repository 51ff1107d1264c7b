/* SPDX-License-Identifier: MIT */
/* Tracing a communicator from its start. */
#ifndef CC_API_TRACE_H
#define CC_API_TRACE_H

#include "setup/handle.h"

/* Whether the directory in COLLCOMM_TRACE, if there is one, can be written. */
int cc_check_trace_setting(void);
int cc_comm_trace_if_asked(struct collcomm_comm *comm);
/* @trace is NULL if the parent has none. */
int cc_comm_inherit_trace(struct collcomm_comm *part, const struct collcomm_comm *parent,
			  const struct cc_trace *trace);

#endif
