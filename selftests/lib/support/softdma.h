/* SPDX-License-Identifier: GPL-2.0 */
/* The settings and counters of selftests/kmod/softdma, the DMA engine in software. */
#ifndef SUPPORT_SOFTDMA_H
#define SUPPORT_SOFTDMA_H

#include "module.h"

#define ALL_CHANNELS 0xff

/* Whether it and the module are loaded, and this process may set them. */
bool has_softdma(void);
/* Both clear all of its faults, and wait until nothing uses the module. */
void take_softdma(void);
void release_softdma(void);

void set_softdma(const char *name, long value);
long read_softdma(const char *name);
/* Has the module terminate it when it is stuck. */
void let_softdma_be_stopped(bool refuses);

#endif
