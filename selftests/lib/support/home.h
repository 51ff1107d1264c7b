/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SUPPORT_HOME_H
#define SUPPORT_HOME_H

/* The program's XDG_CONFIG_HOME. It is removed, with all that is in it, when the program ends. */
const char *private_home(void);

#endif
