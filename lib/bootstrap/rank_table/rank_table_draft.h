/* SPDX-License-Identifier: MIT */
/* Hosts and ranks in the file's order, and the rules that hold in every form of table. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_DRAFT_H
#define CC_BOOTSTRAP_RANK_TABLE_DRAFT_H

#include "bootstrap/rank_table/rank_table_types.h"
#include "bootstrap/rank_table/rank_table_fault.h"

struct cc_draft_host {
	struct cc_table_host names;
	struct cc_table_place place;
	const char *address_key;
	int set; /* the last group or super pod that named it, counting from 1 */
	int last_rank; /* in the draft, counting from 1; 0: it has none yet */
	int index; /* in the table; -1 until it has one */
};

struct cc_draft_rank {
	struct cc_table_rank seat; /* its host is the draft's */
	int id; /* -1: not given */
	int previous; /* the one before it on its host, counted as last_rank is */
	struct cc_table_place place; /* of the device */
	struct cc_table_place id_place; /* of the object that has, or lacks, rank_id */
};

/* Start from zeros. */
struct cc_table_draft {
	bool has_levels; /* it is of version 2.0 */
	bool spread;
	int nhosts;
	int nranks;
	struct cc_draft_host *hosts;
	struct cc_draft_rank *ranks;
	int *by_id; /* for each possible rank_id, the rank that has it, counted likewise */
};

/* Returns the host's index, or -1. */
int cc_draft_find_host(const struct cc_table_draft *draft, const char *id);
/* Returns the host's index, or an error. Each host must then get a rank. */
int cc_draft_add_host(struct cc_table_draft *draft, const struct cc_draft_host *host);
int cc_draft_add_rank(struct cc_table_draft *draft, const struct cc_draft_rank *rank);

bool cc_could_name_a_host(const char *text);

/* Fills all of a zeroed @table but its identity. The caller frees it, after an error too. */
int cc_draft_finish(struct cc_table_draft *draft, struct cc_rank_table *table);
void cc_draft_free(struct cc_table_draft *draft);

#endif
