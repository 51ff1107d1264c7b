/* SPDX-License-Identifier: MIT */
/* The text of a collcomm_id. */
#ifndef CC_BOOTSTRAP_ID_H
#define CC_BOOTSTRAP_ID_H

#include "bootstrap/job.h"

int cc_id_create(struct collcomm_id *id, const char *address);
/* @text has at least sizeof(struct collcomm_id) bytes, or a NUL. Sets any address that it has. */
int cc_id_read(const char *text, struct cc_rendezvous_address *root_address);

#endif
