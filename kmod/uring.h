/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_URING_H
#define COLLCOMM_URING_H

struct io_uring_cmd;

int collcomm_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags);

#endif
