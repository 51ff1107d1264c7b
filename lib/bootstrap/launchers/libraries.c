// SPDX-License-Identifier: MIT
/* Which libraries this process and its launcher have loaded. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bootstrap/launchers/libraries.h"

/* Scripts, profilers and container runtimes may stand between a launcher and its rank. */
#define MAX_GENERATIONS 8
/* As in libmpi.so, libmpich.so and libmpi_cray.so. */
#define MPI_PREFIX "libmpi"

struct search {
	const char *prefix;
	char *path;
};

static bool take_if_named(const struct search *search, const char *path)
{
	return !strncmp(basename(path), search->prefix, strlen(search->prefix)) &&
	       snprintf(search->path, PATH_MAX, "%s", path) < PATH_MAX;
}

static int visit_object(struct dl_phdr_info *object, size_t size, void *search)
{
	return take_if_named(search, object->dlpi_name);
}

bool cc_find_loaded(const char *prefix, char path[PATH_MAX])
{
	return dl_iterate_phdr(visit_object, &(struct search){ prefix, path });
}

bool cc_has_mpi(void)
{
	char path[PATH_MAX];

	/* Symbols show a static MPI, and names one that was loaded privately, as Python does. */
	return MPI_Init || MPI_Init_thread || cc_find_loaded(MPI_PREFIX, path);
}

static FILE *open_proc_file(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

static bool find_mapped(pid_t pid, const struct search *search)
{
	FILE *maps = open_proc_file(pid, "maps");
	bool found = false;
	char *line = NULL;
	size_t room = 0;

	if (!maps)
		return false;
	while (!found && getline(&line, &room, maps) > 0) {
		const char *path;

		line[strcspn(line, "\n")] = '\0';
		path = strchr(line, '/');
		found = path && take_if_named(search, path);
	}
	free(line);
	fclose(maps);
	return found;
}

static pid_t parent_of(pid_t pid)
{
	FILE *status = open_proc_file(pid, "status");
	pid_t parent = 0;
	char line[256];

	if (!status)
		return 0;
	while (!parent && fgets(line, sizeof(line), status))
		if (!strncmp(line, "PPid:", strlen("PPid:")))
			parent = strtol(line + strlen("PPid:"), NULL, 10);
	fclose(status);
	return parent;
}

bool cc_find_in_ancestors(const char *prefix, char path[PATH_MAX])
{
	pid_t pid = getppid();

	for (int i = 0; i < MAX_GENERATIONS && pid > 0; i++, pid = parent_of(pid))
		if (find_mapped(pid, &(struct search){ prefix, path }))
			return true;
	return false;
}
