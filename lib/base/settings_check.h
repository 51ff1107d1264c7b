/* SPDX-License-Identifier: MIT */
/* Finds mistakes in the variables. */
#ifndef CC_BASE_SETTINGS_CHECK_H
#define CC_BASE_SETTINGS_CHECK_H

#include "base/util.h"

/* Reads the variable as a decimal int. Leaves @value alone if it is not set. */
int cc_getenv_int(const char *name, int *value);

/* Reports each variable that looks like one of ours and is not, with the nearest that is. */
void cc_find_misspelt(__printf(1, 2) void (*report)(const char *format, ...));

#endif
