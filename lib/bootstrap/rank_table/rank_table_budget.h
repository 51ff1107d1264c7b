/* SPDX-License-Identifier: MIT */
/* Bounds the memory that Jansson takes for a text, which could be a hundred times its size. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_BUDGET_H
#define CC_BOOTSTRAP_RANK_TABLE_BUDGET_H

#include "bootstrap/rank_table/rank_table_text.h"

/*
 * If @text would take too much, empties its lists and objects but for those under the keys in
 * @needed, which ends in NULL. Fails if it would still take too much.
 */
int cc_table_fit_budget(struct cc_table_text *text, const char *const *needed);

#endif
