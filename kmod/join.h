/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_JOIN_H
#define COLLCOMM_JOIN_H

struct collcomm_call;

int collcomm_join_new(struct collcomm_call *call);
int collcomm_join_by_key(struct collcomm_call *call);

#endif
