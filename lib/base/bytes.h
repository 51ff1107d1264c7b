/* SPDX-License-Identifier: MIT */
#ifndef CC_BASE_BYTES_H
#define CC_BASE_BYTES_H

#include <string.h>

#include "base/util.h"

/* Up to 32 bytes, without a call. */
static __always_inline void cc_copy_few(char *to, const char *from, size_t bytes)
{
	if (bytes >= 16) {
		memcpy(to, from, 16);
		memcpy(to + bytes - 16, from + bytes - 16, 16);
	} else if (bytes >= 8) {
		memcpy(to, from, 8);
		memcpy(to + bytes - 8, from + bytes - 8, 8);
	} else if (bytes >= 4) {
		memcpy(to, from, 4);
		memcpy(to + bytes - 4, from + bytes - 4, 4);
	} else if (bytes) {
		to[0] = from[0];
		to[bytes / 2] = from[bytes / 2];
		to[bytes - 1] = from[bytes - 1];
	}
}

#endif
