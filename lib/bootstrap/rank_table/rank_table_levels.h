/* SPDX-License-Identifier: MIT */
/* Version 2.0, which lists ranks, each with the levels of network that it is on. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_LEVELS_H
#define CC_BOOTSTRAP_RANK_TABLE_LEVELS_H

#include "bootstrap/rank_table/rank_table_draft.h"
#include "bootstrap/rank_table/rank_table_json.h"

/* Reads an entry of rank_list. Only in builds with CC_HAVE_JANSSON. */
int cc_table_read_levels(struct cc_table_draft *draft, const struct cc_json *entry);

#endif
