// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "setup/handle.h"
#include "module.h"
#include "channel/kmod/kmod.h"

bool has_channels(void)
{
	struct collcomm_query query = { .size = sizeof(query) };
	int fd = open(CC_KMOD_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return false;
	ioctl(fd, COLLCOMM_IOC_QUERY, &query);
	close(fd);
	return query.out_channels;
}

long long module_counter(struct collcomm_comm *comm, const char *name)
{
	char text[1024], key[64], *found;

	CHECK(comm->core.transport.kmod);
	CHECK(cc_read_file(text, sizeof(text), "/proc/self/fdinfo/%d",
			   comm->core.transport.kmod->domain->device.fd));
	snprintf(key, sizeof(key), "collcomm-%s:", name);
	found = strstr(text, key);
	CHECK(found);
	return strtoll(found + strlen(key), NULL, 10);
}

long long ioctls_but_for_sleep(struct collcomm_comm *comm)
{
	return module_counter(comm, "ioctls") - module_counter(comm, "waits") -
	       module_counter(comm, "wakes");
}

char *map_room(size_t bytes)
{
	char *memory = mmap(NULL, call_room(bytes), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

bool goes_direct(struct rank *rank, struct call call)
{
	call.seed = stats_of(rank->comm).calls;
	CHECK_OK(try_call(rank->comm, call));
	return !strcmp(stats_of(rank->comm).path, "zero-copy");
}

bool sum_goes_direct(struct rank *rank, char *memory, size_t bytes)
{
	return GOES_DIRECT(rank, bytes / 4, COLLCOMM_INT32, .memory = memory);
}
