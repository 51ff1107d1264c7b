/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_WAIT_H
#define COLLCOMM_WAIT_H

#include <linux/poll.h>

struct collcomm_call;

int collcomm_wait(struct collcomm_call *call);
int collcomm_wait_arm(struct collcomm_call *call);
int collcomm_wait_wake(struct collcomm_call *call);
__poll_t collcomm_wait_poll(struct file *file, poll_table *table);

#endif
