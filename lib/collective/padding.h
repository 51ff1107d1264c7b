/* SPDX-License-Identifier: MIT */
/*
 * Only the direct algorithm takes uneven blocks, and it has every rank for a peer. In a large job
 * an uneven call therefore runs as an even one, on copies of its blocks that are padded with zeros.
 */
#ifndef CC_COLLECTIVE_PADDING_H
#define CC_COLLECTIVE_PADDING_H

#include "collective/call.h"
#include "collective/executor.h"

/* @call has its count. The answer is the same on all ranks. */
bool cc_should_pad(const struct cc_executor *executor, const struct cc_call *call);
/* Describes the even call, and copies its input. Returns false as cc_room() returns NULL. */
bool cc_pad(struct cc_executor *executor, const struct cc_call *call, struct cc_call *padded);
/* Copies its output back. */
void cc_unpad(const struct cc_executor *executor, const struct cc_call *call,
	      const struct cc_call *padded);

#endif
