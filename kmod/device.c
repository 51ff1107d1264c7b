// SPDX-License-Identifier: GPL-2.0
/* /dev/collcomm: the table of calls, and the module itself. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "internal.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define MAX_ARGUMENT_BYTES 4096

struct workqueue_struct *collcomm_wq;

static int collcomm_query(struct collcomm_call *call)
{
	struct collcomm_query *query = &call->args.query;

	query->out_abi = COLLCOMM_ABI;
	query->out_features = COLLCOMM_FEATURE_FOLLOW | COLLCOMM_FEATURE_INNER |
			      COLLCOMM_FEATURE_DRAIN | COLLCOMM_FEATURE_LARGE;
	if (IS_ENABLED(CONFIG_IO_URING))
		query->out_features |= COLLCOMM_FEATURE_URING;
	query->out_channels = collcomm_engines_count();
	query->out_pin_limit = collcomm_pin_limit();
	query->out_pinned = atomic64_read(&call->member->mm->pinned_vm) << PAGE_SHIFT;
	return collcomm_respond(call);
}

struct collcomm_op {
	int (*handler)(struct collcomm_call *call);
	unsigned int size;
	unsigned int min_size;
	bool needs_domain;
};

/* @last is the last field of the struct's first release. */
#define OP(name, function, type, last, domain)                 \
	[_IOC_NR(COLLCOMM_IOC_##name) - COLLCOMM_IOC_BASE] = { \
		.handler = function,                           \
		.size = sizeof(struct type),                   \
		.min_size = offsetofend(struct type, last),    \
		.needs_domain = domain,                        \
	}

static const struct collcomm_op collcomm_ops[] = {
	OP(QUERY, collcomm_query, collcomm_query, out_pinned, false),
	OP(CREATE, collcomm_domain_create, collcomm_create, out_key, false),
	OP(JOIN, collcomm_domain_join, collcomm_join, out_memory_bytes, false),
	OP(REGISTER, collcomm_window_register, collcomm_register, reserved, true),
	OP(DEREGISTER, collcomm_window_deregister, collcomm_deregister, handle, true),
	OP(VERIFY, collcomm_window_verify, collcomm_verify, handle, true),
	OP(WAIT, collcomm_doorbell_wait, collcomm_await, timeout_ns, true),
	OP(ARM, collcomm_doorbell_arm, collcomm_await, timeout_ns, true),
	OP(WAKE, collcomm_doorbell_wake, collcomm_wake, seat, true),
	OP(COPY, collcomm_copy_ioctl, collcomm_copy, timeout_ms, true),
	OP(READ, collcomm_access_read, collcomm_access, length, true),
	OP(WRITE, collcomm_access_write, collcomm_access, length, true),
	OP(DRAIN, collcomm_copy_drain, collcomm_drain, timeout_ms, true),
};

static const struct collcomm_op *begin_call(struct collcomm_call *call,
					    struct collcomm_member *member, unsigned int command)
{
	unsigned int index = command - COLLCOMM_IOC(0);

	if (index >= ARRAY_SIZE(collcomm_ops))
		return ERR_PTR(-ENOTTY);
	if (current->mm != member->mm)
		return ERR_PTR(-EPERM);
	call->member = member;
	call->domain = collcomm_member_domain(member);
	return &collcomm_ops[array_index_nospec(index, ARRAY_SIZE(collcomm_ops))];
}

static int size_call(struct collcomm_call *call, const struct collcomm_op *op, u32 size,
		     size_t room)
{
	if (size < op->min_size)
		return -EINVAL;
	if (size > room)
		return -E2BIG;
	call->size = min(size, op->size);
	return 0;
}

/* For an argument in the @room bytes at @payload, which the caller can still change. */
int collcomm_call_from_kernel(struct collcomm_call *call, struct collcomm_member *member,
			      unsigned int command, const void *payload, size_t room)
{
	const struct collcomm_op *op = begin_call(call, member, command);
	u32 size = READ_ONCE(*(const u32 *)payload);
	int err;

	if (IS_ERR(op))
		return PTR_ERR(op);
	err = size_call(call, op, size, room);
	if (err)
		return err;
	if (memchr_inv(payload + call->size, 0, size - call->size))
		return -E2BIG;
	memcpy_and_pad(&call->args, sizeof(call->args), payload, call->size, 0);
	/* The checks that follow must read the copy. */
	barrier();
	return op->needs_domain && !call->domain ? -ENOTCONN : 0;
}

int collcomm_respond(const struct collcomm_call *call)
{
	return copy_to_user(call->user, &call->args, call->size) ? -EFAULT : 0;
}

static long collcomm_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct collcomm_call call = { .user = (void __user *)arg };
	const struct collcomm_op *op = begin_call(&call, file->private_data, command);
	u32 size;
	int err;

	if (IS_ERR(op))
		return PTR_ERR(op);
	atomic64_inc(&call.member->counters.ioctls);
	if (get_user(size, (u32 __user *)call.user))
		return -EFAULT;
	err = size_call(&call, op, size, MAX_ARGUMENT_BYTES);
	if (err)
		return err;
	err = copy_struct_from_user(&call.args, op->size, call.user, size);
	if (err)
		return err;
	return op->needs_domain && !call.domain ? -ENOTCONN : op->handler(&call);
}

static const struct file_operations collcomm_fops = {
	.owner = THIS_MODULE,
	.open = collcomm_member_open,
	.release = collcomm_member_release,
	.show_fdinfo = collcomm_member_show,
	.unlocked_ioctl = collcomm_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = collcomm_mmap,
	.poll = collcomm_doorbell_poll,
	.uring_cmd = collcomm_uring_cmd,
};

static struct miscdevice collcomm_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "collcomm",
	.fops = &collcomm_fops,
};

static int __init collcomm_init(void)
{
	int err;

	/* Copies never sleep for an engine, so more workers than CPUs would gain nothing. */
	collcomm_wq = alloc_workqueue("collcomm", WQ_UNBOUND | WQ_SYSFS | WQ_FREEZABLE,
				      clamp(num_possible_cpus(), 4U, 256U));
	if (!collcomm_wq)
		return -ENOMEM;
	err = misc_register(&collcomm_device);
	if (err)
		destroy_workqueue(collcomm_wq);
	return err;
}
module_init(collcomm_init);

static void __exit collcomm_exit(void)
{
	misc_deregister(&collcomm_device);
	/* Waits for the worker that dropped the last reference to the module. */
	destroy_workqueue(collcomm_wq);
	collcomm_engines_exit();
}
module_exit(collcomm_exit);

MODULE_DESCRIPTION("Pinned windows, doorbells and DMA copies for collective communication");
MODULE_LICENSE("GPL");
