/* SPDX-License-Identifier: MIT */
/* How a fault in a rank table is told. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_FAULT_H
#define CC_BOOTSTRAP_RANK_TABLE_FAULT_H

#include <errno.h>

#include "base/error.h"

/* A path from the top, such as "server_list[1].device[0]". The top's own is empty. */
struct cc_table_place {
	char text[96];
};

struct cc_table_excerpt {
	char text[128];
};

struct cc_table_place cc_table_place_of_key(const struct cc_table_place *object, const char *key);
struct cc_table_place cc_table_place_of_item(const struct cc_table_place *list, size_t index);

/* Text from the file, shortened, and with every byte but printable ASCII escaped. */
struct cc_table_excerpt cc_table_excerpt(const char *text);

__cold __printf(3, 4) void cc_table_explain(const struct cc_table_place *object, const char *key,
					    const char *format, ...);

/* Records "place: cause" for @key of @object, or for @object itself if @key is NULL. */
#define cc_table_fault(object, key, ...) (cc_table_explain(object, key, __VA_ARGS__), -EINVAL)

#endif
