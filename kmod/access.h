/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_ACCESS_H
#define COLLCOMM_ACCESS_H

struct collcomm_call;

int collcomm_access_read(struct collcomm_call *call);
int collcomm_access_write(struct collcomm_call *call);

#endif
