/* SPDX-License-Identifier: MIT */
/* Writing into another process, by process_vm_writev(). */
#ifndef CC_BASE_REMOTE_H
#define CC_BASE_REMOTE_H

#include "base/util.h"

/*
 * In another PID namespace, or after an exit or an exec, a pid names some other program. So a
 * process also says where its token is, and nothing is written before that has been read there.
 */
struct cc_remote_process {
	int64_t pid;
	uint64_t token;
	void *token_address;
	void *scratch_address;
};

struct cc_remote_process cc_remote_self(void);
bool cc_remote_is_writable(const struct cc_remote_process *process);
/* At most 1 GiB. Returns 0; -ESRCH if the process is gone; or the errno. It explains nothing. */
int cc_remote_write(const struct cc_remote_process *process, void *to, const void *from,
		    size_t bytes);

#endif
