// SPDX-License-Identifier: GPL-2.0
/*
 * A copy as an io_uring command. The watchdog ends those whose ring or process is going away.
 * Marking them cancelable would not do: Linux 6.1 cannot, and in 6.12 a dying ring's worker spins
 * for as long as such a command's task is stopped.
 */
#include <linux/io_uring_types.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "call.h"
#include "compat.h"
#include "copy.h"
#include "job.h"
#include "uring.h"

/* From the cmd field to the end of a 128-byte submission. */
#define PAYLOAD_BYTES 80

static_assert(sizeof(struct collcomm_copy) <= PAYLOAD_BYTES);

static const struct collcomm_signature copy_signature =
	COLLCOMM_SIGNATURE(collcomm_copy, timeout_ms, true);

static struct collcomm_job **job_of(struct io_uring_cmd *cmd)
{
	return (struct collcomm_job **)cmd->pdu;
}

static void complete_command(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct collcomm_job *job = *job_of(cmd);
	int result = job->result;

	put_task_struct(job->task);
	collcomm_job_put(job);
	io_uring_cmd_done(cmd, result, 0, issue_flags);
}

static void report_to_ring(struct collcomm_job *job)
{
	io_uring_cmd_complete_in_task(job->cmd, complete_command);
}

/* exec, and the exit of a polling thread, wait for their commands before they close anything. */
static bool is_leaving(struct task_struct *task)
{
	bool leaving = READ_ONCE(task->signal->flags) & SIGNAL_GROUP_EXIT;
	struct task_struct *thread;

	rcu_read_lock();
	for_each_thread(task, thread)
		leaving |= thread->in_execve;
	rcu_read_unlock();
	return leaving;
}

static bool is_orphan(struct collcomm_job *job)
{
	bool was_leaving = job->task_was_leaving;

	job->task_was_leaving = is_leaving(job->task);
	/* Twice running, so that an exec that fails at once cancels nothing. */
	return (was_leaving && job->task_was_leaving) ||
	       percpu_ref_is_dying(&cmd_to_io_kiocb(job->cmd)->ctx->refs);
}

int collcomm_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct collcomm_call call = {};
	struct collcomm_job *job;
	int err;

	if (cmd->cmd_op != COLLCOMM_IOC_COPY)
		return -ENOTTY;
	if (!(issue_flags & IO_URING_F_SQE128) || issue_flags & IO_URING_F_IOPOLL)
		return -EOPNOTSUPP;
	err = collcomm_call_from_kernel(&call, cmd->file->private_data, &copy_signature,
					collcomm_uring_payload(cmd), PAYLOAD_BYTES);
	if (err)
		return err;
	job = collcomm_copy_create(&call, report_to_ring);
	if (IS_ERR(job)) {
		collcomm_copy_refused(&call);
		return PTR_ERR(job);
	}
	job->is_orphan = is_orphan;
	job->cmd = cmd;
	job->task = get_task_struct(current);
	*job_of(cmd) = job;
	collcomm_copy_start(job);
	return -EIOCBQUEUED;
}
