// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/process.h"
#include "base/remote.h"

struct cc_remote_process cc_remote_self(void)
{
	static char scratch;

	return (struct cc_remote_process){ getpid(), cc_process_token, &cc_process_token,
					   &scratch };
}

static int identify(const struct cc_remote_process *process)
{
	uint64_t token = 0;
	struct iovec local = { &token, sizeof(token) };
	struct iovec remote = { process->token_address, sizeof(token) };

	if (process_vm_readv(process->pid, &local, 1, &remote, 1, 0) < 0 && errno != EFAULT)
		return -errno;
	return token == process->token ? 0 : -ESRCH;
}

int cc_remote_write(const struct cc_remote_process *process, void *to, const void *from,
		    size_t bytes)
{
	struct iovec local = { (void *)from, bytes }, remote = { to, bytes };
	int err = identify(process);
	ssize_t written;

	if (err)
		return err;
	written = process_vm_writev(process->pid, &local, 1, &remote, 1, 0);
	if (written == (ssize_t)bytes)
		return 0;
	err = written < 0 ? -errno : -EFAULT;
	/* A process that is exiting loses its pages first. */
	return identify(process) ?: err;
}

bool cc_remote_is_writable(const struct cc_remote_process *process)
{
	return !cc_remote_write(process, process->scratch_address, "", 1);
}
