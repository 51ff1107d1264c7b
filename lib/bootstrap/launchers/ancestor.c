// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "bootstrap/launchers/ancestor.h"

#define MAX_GENERATIONS 64
#define FIRST_READ_BYTES (16 * CC_KIB)
/* The kernel passes a program at most 6 MiB. */
#define MAX_ENVIRONMENT_BYTES (8 * CC_MIB)

static char *read_all(int fd, size_t *size)
{
	char *text = NULL;

	*size = 0;
	for (size_t room = FIRST_READ_BYTES; room <= MAX_ENVIRONMENT_BYTES; room *= 2) {
		char *larger = realloc(text, room + 1);
		ssize_t got = 1;

		if (!larger)
			break;
		text = larger;
		while (*size < room && (got = read(fd, text + *size, room - *size)) > 0)
			*size += got;
		text[*size] = '\0';
		if (!got)
			return text;
		if (got < 0)
			break;
	}
	free(text);
	return NULL;
}

bool cc_ancestor_next(struct cc_ancestor *ancestor)
{
	char process[24] = "self", path[64], status[128];
	const char *name, *name_end;
	int fd;

	free(ancestor->environment);
	ancestor->environment = NULL;
	/* The numbers all come from /proc, which may be another namespace's than getppid()'s. */
	if (ancestor->generation++)
		snprintf(process, sizeof(process), "%ld", ancestor->parent);
	if (ancestor->generation > MAX_GENERATIONS ||
	    !cc_read_file(status, sizeof(status), "/proc/%s/stat", process))
		return false;
	/* It reads "pid (name) state parent". */
	name = strchr(status, '(');
	name_end = strrchr(status, ')');
	if (!name || !name_end || strlen(name_end) < strlen(") S 0"))
		return false;
	snprintf(ancestor->name, sizeof(ancestor->name), "%.*s", (int)(name_end - name - 1),
		 name + 1);
	ancestor->parent = strtol(name_end + strlen(") S "), NULL, 10);
	snprintf(path, sizeof(path), "/proc/%s/environ", process);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		ancestor->environment = read_all(fd, &ancestor->size);
		close(fd);
	}
	return true;
}

bool cc_ancestor_shares(const struct cc_ancestor *ancestor, const char *variable)
{
	const char *own = secure_getenv(variable), *entry = ancestor->environment;
	size_t length = strlen(variable);

	if (!entry)
		return false;
	for (; entry < ancestor->environment + ancestor->size; entry += strlen(entry) + 1)
		if (!strncmp(entry, variable, length) && entry[length] == '=')
			return own && !strcmp(entry + length + 1, own);
	return !own;
}
