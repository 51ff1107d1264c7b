// SPDX-License-Identifier: GPL-2.0
/* A copy as an io_uring command. Every copy has a deadline, so none is parked for ever. */
#include <linux/sched/task.h>

#include "compat.h"
#include "job.h"

/* From the cmd field to the end of a 128-byte submission. */
#define PAYLOAD_BYTES 80

static struct collcomm_job **job_of(struct io_uring_cmd *cmd)
{
	return (struct collcomm_job **)cmd->pdu;
}

static void complete_command(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct collcomm_job *job = *job_of(cmd);

	/* In this order: until it is done, the command can be cancelled. */
	io_uring_cmd_done(cmd, job->result, 0, issue_flags);
	collcomm_job_put(job);
}

static void report_to_ring(struct collcomm_job *job)
{
	io_uring_cmd_complete_in_task(job->cmd, complete_command);
}

int collcomm_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct collcomm_call call = {};
	struct collcomm_job *job;
	int err;

	if (collcomm_uring_is_cancel(issue_flags)) {
		collcomm_job_cancel(*job_of(cmd));
		return 0;
	}
	if (cmd->cmd_op != COLLCOMM_IOC_COPY)
		return -ENOTTY;
	if (!(issue_flags & IO_URING_F_SQE128) || issue_flags & IO_URING_F_IOPOLL)
		return -EOPNOTSUPP;
	err = collcomm_call_from_kernel(&call, cmd->file->private_data, cmd->cmd_op,
					collcomm_uring_payload(cmd), PAYLOAD_BYTES);
	if (err)
		return err;
	job = collcomm_job_create(&call, report_to_ring);
	if (IS_ERR(job))
		return PTR_ERR(job);
	job->cmd = cmd;
	if (!COLLCOMM_URING_CANCELS)
		job->task = get_task_struct(current);
	*job_of(cmd) = job;
	io_uring_cmd_mark_cancelable(cmd, issue_flags);
	collcomm_job_start(job);
	return -EIOCBQUEUED;
}
