// SPDX-License-Identifier: GPL-2.0
/* However a test program is started, its jobs have a key file of their own and not the user's. */
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "home.h"
#include "ranks.h"

#define OPEN_DIRECTORIES 8

static char home[32];
static pid_t owner;

const char *private_home(void)
{
	return home;
}

static void __attribute__((constructor)) make_home(void)
{
	strcpy(home, "/tmp/collcomm-home-XXXXXX");
	CHECK(mkdtemp(home));
	CHECK_OK(setenv("XDG_CONFIG_HOME", home, 1));
	owner = getpid();
}

static int remove_one(const char *path, const struct stat *file, int type, struct FTW *place)
{
	return remove(path);
}

static void __attribute__((destructor)) remove_home(void)
{
	if (getpid() == owner)
		nftw(home, remove_one, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}
