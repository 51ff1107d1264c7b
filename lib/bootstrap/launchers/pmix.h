/* SPDX-License-Identifier: MIT */
/* A launcher's store by PMIx. */
#ifndef CC_BOOTSTRAP_PMIX_H
#define CC_BOOTSTRAP_PMIX_H

#include "bootstrap/launchers/launcher_store.h"

/* It returns -ENOENT only if it has said nothing to the launcher. */
int cc_pmix_exchange(struct cc_launcher_data *data, uint64_t deadline);

#endif
