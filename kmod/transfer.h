/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_TRANSFER_H
#define COLLCOMM_TRANSFER_H

#include <linux/types.h>

struct collcomm_job;

bool collcomm_transfer_advance(struct collcomm_job *job);

#endif
