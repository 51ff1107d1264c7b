/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_MMAP_H
#define COLLCOMM_MMAP_H

#include <linux/fs.h>

int collcomm_mmap(struct file *file, struct vm_area_struct *vma);

#endif
