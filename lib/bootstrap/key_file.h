/* SPDX-License-Identifier: MIT */
/* The user's key file: the credential of a job across hosts that has no id and no secret. */
#ifndef CC_BOOTSTRAP_KEY_FILE_H
#define CC_BOOTSTRAP_KEY_FILE_H

#include <limits.h>

#include "base/digest.h"

int cc_key_file_path(char path[PATH_MAX]);
/* Gives a hash of its key, and first makes the file if there is none. */
int cc_key_file_read(struct cc_digest *key);

#endif
