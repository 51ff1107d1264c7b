/* SPDX-License-Identifier: MIT */
/* HCCL's rank tables. Reading one resolves no name and connects to nothing. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_H
#define CC_BOOTSTRAP_RANK_TABLE_H

#include "bootstrap/rank_table/rank_table_types.h"

/*
 * -EAGAIN if its status says that it is still being written, and -EOPNOTSUPP without Jansson. Any
 * error is explained with the file, the place and the cause, and leaves nothing to free.
 */
int cc_rank_table_read(struct cc_rank_table *table, const char *path);
void cc_rank_table_free(struct cc_rank_table *table);

/* Empty if the table does not say. */
static inline const char *cc_table_address(const struct cc_rank_table *table, unsigned int rank)
{
	const struct cc_table_rank *seat = &table->ranks[rank];

	return *seat->address ? seat->address : table->hosts[seat->host].address;
}

#endif
