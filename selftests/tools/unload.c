// SPDX-License-Identifier: GPL-2.0
/* Closes a plug-in whose communicator has threads, opens it again, and goes on using that. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	void *comm = NULL;

	for (int round = 0; round < 2; round++) {
		void *plugin = dlopen(argv[1], RTLD_NOW);
		int (*add_up)(void **comm) = plugin ? dlsym(plugin, "add_up") : NULL;

		if (!add_up) {
			fprintf(stderr, "%s\n", dlerror());
			return 1;
		}
		if (add_up(&comm) || dlclose(plugin))
			return 1;
		usleep(200000);
	}
	return 0;
}
