/* SPDX-License-Identifier: MIT */
/* The forms of table: server_list in 1.0 and 1.2, rank_list in 2.0, and the older group_list. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_FORMS_H
#define CC_BOOTSTRAP_RANK_TABLE_FORMS_H

#include "bootstrap/rank_table/rank_table_draft.h"
#include "bootstrap/rank_table/rank_table_text.h"

/* The caller frees @draft, after an error too. */
int cc_table_parse(struct cc_table_draft *draft, struct cc_table_text *text);

#endif
