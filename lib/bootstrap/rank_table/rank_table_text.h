/* SPDX-License-Identifier: MIT */
/* From a rank table's file to its text. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_TEXT_H
#define CC_BOOTSTRAP_RANK_TABLE_TEXT_H

#include "base/util.h"

#define CC_TABLE_MAX_BYTES (8 * CC_MIB)

/* UTF-8 with no byte-order mark, and not terminated, though there is room for that. */
struct cc_table_text {
	char *bytes;
	size_t length;
	size_t file_bytes;
};

/* The caller frees @text->bytes, after an error too. */
int cc_table_load_text(struct cc_table_text *text, const char *path);
/* Its last step, for bytes from malloc() that were read some other way. It may replace them. */
int cc_table_decode_text(struct cc_table_text *text);

#endif
