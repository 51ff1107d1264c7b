/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between kernels. Kbuild defines HAVE_<name> for the names that it finds. */
#ifndef COLLCOMM_COMPAT_H
#define COLLCOMM_COMPAT_H

#include <linux/io_uring.h>
#include <linux/mm.h>
#ifdef HAVE_io_uring_cmd_header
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

/* The change that added get_user_page_vma_remote() took the array of VMAs from this call. */
static inline long collcomm_pin_remote(struct mm_struct *mm, unsigned long start,
				       unsigned long npages, unsigned int flags,
				       struct page **pages, int *locked)
{
#ifdef HAVE_get_user_page_vma_remote
	return pin_user_pages_remote(mm, start, npages, flags, pages, locked);
#else
	return pin_user_pages_remote(mm, start, npages, flags, pages, NULL, locked);
#endif
}

static inline const void *collcomm_uring_payload(const struct io_uring_cmd *cmd)
{
#ifdef HAVE_io_uring_sqe_cmd
	return io_uring_sqe_cmd(cmd->sqe);
#else
	return cmd->cmd;
#endif
}

#endif
