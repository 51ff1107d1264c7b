/* SPDX-License-Identifier: MIT */
/* The sentence that goes with a thread's last error. */
#ifndef CC_BASE_ERROR_H
#define CC_BASE_ERROR_H

#include "base/util.h"

#define CC_ERROR_MAX 512
#define CC_RANK_LIST_MAX 128

/* The arguments may include cc_error_text(), to add to it. */
__cold __printf(1, 2) void cc_explain(const char *format, ...);
__cold __printf(1, 2) int cc_explain_errno(const char *format, ...);

/* Records the sentence, and is @err. */
#define cc_error(err, ...) (cc_explain(__VA_ARGS__), (err))

/* For a failed system call: records "cannot ...: reason", and is the negative errno. */
static inline int cc_negative(int err)
{
	if (err >= 0)
		__builtin_unreachable();
	return err;
}

#define cc_system_error(...) cc_negative(cc_explain_errno(__VA_ARGS__))

const char *cc_error_text(void);

struct cc_saved_error {
	char text[CC_ERROR_MAX];
};

/* For work that explains failures which it then gets past. */
struct cc_saved_error cc_save_error(void);

static inline void cc_restore_error(const struct cc_saved_error *saved)
{
	cc_explain("%s", saved->text);
}

/* Makes the thread's last error one that other ranks can report too. Returns @err. */
static inline int cc_blame(int rank, int err)
{
	return cc_error(err, "rank %d failed: %s", rank, cc_error_text());
}

/* Writes "rank 3" or "ranks 1, 4-7", shortened if it must be. Returns how many are @chosen. */
int cc_list_ranks(char text[CC_RANK_LIST_MAX], const bool *chosen, int nranks);

bool cc_wants_debug(void);
/* A line on stderr, if COLLCOMM_DEBUG asks for it. */
__cold __printf(1, 2) void cc_debug(const char *format, ...);

#endif
