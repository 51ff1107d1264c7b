/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_FILE_H
#define COLLCOMM_FILE_H

#include <linux/fs.h>

int collcomm_file_open(struct inode *inode, struct file *file);
int collcomm_file_release(struct inode *inode, struct file *file);
void collcomm_file_show(struct seq_file *out, struct file *file);

#endif
