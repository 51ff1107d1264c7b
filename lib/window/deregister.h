/* SPDX-License-Identifier: MIT */
/* Closing a window. */
#ifndef CC_WINDOW_DEREGISTER_H
#define CC_WINDOW_DEREGISTER_H

#include "comm/comm.h"

/*
 * After 0, nothing of the library's writes the window's memory. -EBUSY has ended the communicator.
 * The first then keeps the window, closed, for another try; the second frees it all the same.
 */
int cc_window_deregister(struct cc_comm *comm, struct cc_window *window);
int cc_window_drop(struct cc_comm *comm, struct cc_window *window);

#endif
