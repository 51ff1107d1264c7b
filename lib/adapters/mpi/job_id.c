// SPDX-License-Identifier: MIT
/*
 * A job shares its name service with those that it spawns, and perhaps with strangers, so its names
 * need an id. MPI has none, and the launcher is asked. Ranks that get different ids do not find
 * each other, which is safe.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "job_id.h"

/* The hash is FNV-1a. */
#define HASH_BASIS 0xcbf29ce484222325
#define HASH_PRIME 0x100000001b3

static bool mix(uint64_t *id, const char *text)
{
	if (!text || !*text)
		return false;
	for (size_t i = 0, length = strlen(text); i <= length; i++)
		*id = (*id ^ (unsigned char)text[i]) * HASH_PRIME;
	return true;
}

#ifndef OPEN_MPI
/* There is no timeout, because the MPI would take a late reply for the answer to its own query. */
static bool receive_line(int fd, char *line, size_t room)
{
	struct pollfd socket = { .fd = fd, .events = POLLIN };
	size_t used = 0;
	char letter = 0;

	while (letter != '\n') {
		ssize_t got = recv(fd, &letter, 1, MSG_DONTWAIT);

		if (got > 0 && used < room - 1)
			line[used++] = letter;
		else if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
			return false;
		else if (got < 0)
			poll(&socket, 1, -1);
	}
	line[used] = '\0';
	return true;
}

/* Hydra puts no id in the environment. Inside MPI_Init() nothing else is using its socket. */
static bool ask_hydra(uint64_t *id)
{
	static const char query[] = "cmd=get_my_kvsname\n";
	const char *number = getenv("PMI_FD");
	char reply[512], *end;
	long fd = number ? strtol(number, &end, 10) : -1;

	if (fd < 0 || fd > INT32_MAX || end == number || *end ||
	    send(fd, query, strlen(query), MSG_NOSIGNAL) != (ssize_t)strlen(query) ||
	    !receive_line(fd, reply, sizeof(reply)))
		return false;
	/* Intel's name for the store holds only a process id. */
	mix(id, getenv("I_MPI_HYDRA_UUID"));
	return mix(id, strstr(reply, "kvsname="));
}
#endif

bool cc_mpi_find_job_id(uint64_t *id)
{
	*id = HASH_BASIS;
#ifndef OPEN_MPI
	/* Other launchers set PMI_FD too, but may not expect that query on it. */
	if (getenv("MPI_LOCALNRANKS"))
		return ask_hydra(id);
#endif
	return mix(id, getenv("PMIX_NAMESPACE")) ||
	       (mix(id, getenv("SLURM_JOB_ID")) && mix(id, getenv("SLURM_STEP_ID")));
}
