/* SPDX-License-Identifier: MIT */
/* This process and those above it, as /proc shows them. */
#ifndef CC_BOOTSTRAP_ANCESTOR_H
#define CC_BOOTSTRAP_ANCESTOR_H

#include "base/util.h"

/* Start from zeros. */
struct cc_ancestor {
	unsigned int generation; /* 1: this process; 2: its parent */
	long parent;
	char name[16];
	char *environment; /* as it was at the last exec; NULL if it cannot be read */
	size_t size;
};

/* Moves to this process, and then to each parent. Returns false at the end, with nothing held. */
bool cc_ancestor_next(struct cc_ancestor *ancestor);
/* Whether it started with the value that this process now has, or both have none. */
bool cc_ancestor_shares(const struct cc_ancestor *ancestor, const char *variable);

#endif
