/* SPDX-License-Identifier: MIT */
/* A launcher's store by PMI-1. */
#ifndef CC_BOOTSTRAP_PMI1_H
#define CC_BOOTSTRAP_PMI1_H

#include "bootstrap/launchers/launcher_store.h"

/* It returns -ENOENT only if it has said nothing to the launcher. */
int cc_pmi1_exchange(struct cc_launcher_data *data, uint64_t deadline);

#endif
