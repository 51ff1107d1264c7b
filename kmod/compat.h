/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between kernels. Kbuild defines HAVE_<name> for the names that it finds. */
#ifndef COLLCOMM_COMPAT_H
#define COLLCOMM_COMPAT_H

#include <linux/io_uring.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#if __has_include(<linux/io_uring/cmd.h>)
#include <linux/io_uring/cmd.h>
#endif

#ifndef HAVE_vm_flags_set
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

static inline const void *collcomm_uring_payload(const struct io_uring_cmd *cmd)
{
#ifdef HAVE_io_uring_sqe_cmd
	return io_uring_sqe_cmd(cmd->sqe);
#else
	return cmd->cmd;
#endif
}

#ifdef HAVE_io_uring_cmd_mark_cancelable
#define COLLCOMM_URING_CANCELS true

static inline bool collcomm_uring_is_cancel(unsigned int issue_flags)
{
	return issue_flags & IO_URING_F_CANCEL;
}

static inline bool collcomm_task_is_leaving(struct task_struct *task)
{
	return false;
}
#else
#define COLLCOMM_URING_CANCELS false

static inline bool collcomm_uring_is_cancel(unsigned int issue_flags)
{
	return false;
}

static inline void io_uring_cmd_mark_cancelable(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
}

/* Here exec, and the exit of a polling thread, wait for commands without telling their driver. */
static inline bool collcomm_task_is_leaving(struct task_struct *task)
{
	bool leaving = READ_ONCE(task->signal->flags) & SIGNAL_GROUP_EXIT;
	struct task_struct *thread;

	rcu_read_lock();
	for_each_thread(task, thread)
		leaving |= thread->in_execve;
	rcu_read_unlock();
	return leaving;
}
#endif

#endif
