/* SPDX-License-Identifier: MIT */
/* JSON through Jansson, as values that know their place. Only in builds with CC_HAVE_JANSSON. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_JSON_H
#define CC_BOOTSTRAP_RANK_TABLE_JSON_H

#include "bootstrap/rank_table/rank_table_types.h"
#include "bootstrap/rank_table/rank_table_fault.h"
#include "bootstrap/rank_table/rank_table_text.h"

struct cc_json {
	struct json_t *value;
	struct cc_table_place place;
};

/* @top is an object. -EOPNOTSUPP if Jansson cannot be loaded. */
int cc_json_parse(struct cc_json *top, const struct cc_table_text *text);
void cc_json_free(struct cc_json *top);

/* null and "" count as absent. The calls after this one refuse a key that is. */
bool cc_json_has(const struct cc_json *object, const char *key);

/* Each takes a number or a string, and ignores spaces around the latter. */
int cc_json_text(const struct cc_json *object, const char *key, char text[CC_TABLE_NAME_MAX]);
int cc_json_number(const struct cc_json *object, const char *key, int least, int most, int *number);

/* Returns the length, which is from 1 to CC_TABLE_MAX_RANKS, or an error. */
int cc_json_list(const struct cc_json *object, const char *key, struct cc_json *list);
/* @item is an object. */
int cc_json_item(const struct cc_json *list, int index, struct cc_json *item);

#endif
