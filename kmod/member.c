// SPDX-License-Identifier: GPL-2.0
/* A member is one open file. It leaves with that, or with its opener's address space. */
#include <linux/cred.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/pseudo_fs.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "internal.h"
#include "trace.h"

#define COLLCOMM_FS_MAGIC 0x636f6c6c

static_assert(COLLCOMM_LIMIT_WINDOWS <= PAGE_SIZE);

static struct vfsmount *collcomm_mount;
static int collcomm_mount_count;

static int collcomm_fs_init(struct fs_context *context)
{
	return init_pseudo(context, COLLCOMM_FS_MAGIC) ? 0 : -ENOMEM;
}

static struct file_system_type collcomm_fs = {
	.name = "collcomm",
	.owner = THIS_MODULE,
	.init_fs_context = collcomm_fs_init,
	.kill_sb = kill_anon_super,
};

/* The device node's address space is shared by all domains, and differs from node to node. */
static struct inode *get_private_inode(void)
{
	int err = simple_pin_fs(&collcomm_fs, &collcomm_mount, &collcomm_mount_count);
	struct inode *inode;

	if (err)
		return ERR_PTR(err);
	inode = alloc_anon_inode(collcomm_mount->mnt_sb);
	if (IS_ERR(inode))
		simple_release_fs(&collcomm_mount, &collcomm_mount_count);
	return inode;
}

static void put_private_inode(struct inode *inode)
{
	iput(inode);
	simple_release_fs(&collcomm_mount, &collcomm_mount_count);
}

static void clean_up(struct work_struct *work)
{
	struct collcomm_member *member = container_of(work, struct collcomm_member, cleanup);

	collcomm_window_revoke_all(member);
}

/*
 * Runs when the address space ends, and when the file does. No call can be under way then, since
 * each needs both. Revoking takes other processes' locks, and so is left to a worker.
 */
static void leave(struct mmu_notifier *notifier, struct mm_struct *mm)
{
	struct collcomm_member *member =
		container_of(notifier, struct collcomm_member, mm_notifier);
	struct collcomm_domain *domain = collcomm_member_domain(member);
	bool had_left;

	spin_lock(&member->lock);
	had_left = member->has_left;
	member->has_left = true;
	spin_unlock(&member->lock);
	if (had_left || !domain)
		return;
	trace_collcomm_leave(member);
	collcomm_copy_cancel_all(member);
	collcomm_domain_leave(domain, member->seat);
	queue_work(system_unbound_wq, &member->cleanup);
}

static const struct mmu_notifier_ops member_mm_ops = {
	.release = leave,
};

static void free_member(struct collcomm_member *member)
{
	if (member->dummy)
		put_page(member->dummy);
	free_page((unsigned long)member->marks);
	kfree(member);
}

static struct collcomm_member *alloc_member(void)
{
	struct collcomm_member *member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);

	if (!member)
		return NULL;
	member->dummy = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	member->marks = (u8 *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!member->dummy || !member->marks) {
		free_member(member);
		return NULL;
	}
	kref_init(&member->ref);
	member->mm_notifier.ops = &member_mm_ops;
	INIT_WORK(&member->cleanup, clean_up);
	xa_init_flags(&member->queues, XA_FLAGS_ACCOUNT);
	xa_init_flags(&member->handles, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	init_waitqueue_head(&member->drainers);
	spin_lock_init(&member->lock);
	INIT_LIST_HEAD(&member->jobs);
	INIT_DELAYED_WORK(&member->watchdog, collcomm_copy_watchdog);
	return member;
}

int collcomm_member_open(struct inode *inode, struct file *file)
{
	struct collcomm_member *member;
	int err;

	if ((file->f_flags & O_ACCMODE) != O_RDWR || !current->mm)
		return -EACCES;
	member = alloc_member();
	if (!member)
		return -ENOMEM;
	member->user = file->f_cred->euid;
	member->mm = current->mm;
	member->inode = get_private_inode();
	if (IS_ERR(member->inode)) {
		err = PTR_ERR(member->inode);
		goto err_free;
	}
	err = mmu_notifier_register(&member->mm_notifier, member->mm);
	/* Any signal interrupts that. */
	if (err == -EINTR)
		err = -ERESTARTNOINTR;
	if (err)
		goto err_inode;
	mmgrab(member->mm);
	/* A stuck engine can keep a copy, and so the member, for longer than the file. */
	__module_get(THIS_MODULE);
	collcomm_engines_get();
	file->f_mapping = member->inode->i_mapping;
	file->private_data = member;
	return nonseekable_open(inode, file);

err_inode:
	put_private_inode(member->inode);
err_free:
	free_member(member);
	return err;
}

static void destroy_member(struct kref *ref)
{
	struct collcomm_member *member = container_of(ref, struct collcomm_member, ref);
	struct list_head *queue;
	unsigned long number;

	cancel_delayed_work_sync(&member->watchdog);
	if (member->domain)
		collcomm_domain_put(member->domain);
	xa_for_each(&member->queues, number, queue)
		kfree(queue);
	xa_destroy(&member->queues);
	xa_destroy(&member->handles);
	mmdrop(member->mm);
	free_member(member);
	collcomm_engines_put();
	module_put(THIS_MODULE);
}

void collcomm_member_put(struct collcomm_member *member)
{
	kref_put(&member->ref, destroy_member);
}

int collcomm_member_release(struct inode *inode, struct file *file)
{
	struct collcomm_member *member = file->private_data;

	/* Calls leave(), or waits for a call of it that has begun. */
	mmu_notifier_unregister(&member->mm_notifier, member->mm);
	flush_work(&member->cleanup);
	if (member->domain)
		collcomm_mmap_forget(member->domain, member->seat);
	collcomm_bell_put(&member->armed.bell);
	file->f_mapping = inode->i_mapping;
	put_private_inode(member->inode);
	collcomm_member_put(member);
	return 0;
}

void collcomm_member_show(struct seq_file *out, struct file *file)
{
	struct collcomm_member *member = file->private_data;
	const struct collcomm_counters *counters = &member->counters;

	if (collcomm_member_domain(member))
		seq_printf(out, "collcomm-seat:\t%u\n", member->seat);
	seq_printf(out, "collcomm-windows:\t%lld\n", atomic64_read(&counters->windows));
	seq_printf(out, "collcomm-pinned-bytes:\t%lld\n", atomic64_read(&counters->pinned_bytes));
	seq_printf(out, "collcomm-queues:\t%lld\n", atomic64_read(&counters->queues));
	seq_printf(out, "collcomm-copies:\t%u\n", READ_ONCE(member->njobs));
	seq_printf(out, "collcomm-engine-bytes:\t%lld\n", atomic64_read(&counters->engine_bytes));
	seq_printf(out, "collcomm-cpu-bytes:\t%lld\n", atomic64_read(&counters->cpu_bytes));
	seq_printf(out, "collcomm-ioctls:\t%lld\n", atomic64_read(&counters->ioctls));
	seq_printf(out, "collcomm-waits:\t%lld\n", atomic64_read(&counters->waits));
	seq_printf(out, "collcomm-wakes:\t%lld\n", atomic64_read(&counters->wakes));
}
