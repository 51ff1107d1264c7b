// SPDX-License-Identifier: GPL-2.0
/* A send that only its sender can move on, while that rank is inside one of our collectives. */
#include <unistd.h>

#include "cases.h"

#define LENGTH (1 << 20)
#define STALL_MS 100
/* The tag that the adapter probes first. A message with it must not stop the progress. */
#define PROBED_TAG 32767

/* The test proves nothing if the receiver can fetch the message by itself. */
static void check_that_it_stalls(MPI_Request *request)
{
	double end = MPI_Wtime() + STALL_MS / 4e3;
	int done;

	do {
		MPI_Test(request, &done, MPI_STATUS_IGNORE);
		CHECK(!done);
	} while (MPI_Wtime() < end);
}

void progress(void)
{
	int *data = calloc(LENGTH, sizeof(*data)), token = 0;
	MPI_Request request;

	CHECK(data);
	sum_ranks(MPI_COMM_WORLD);
	if (rank == 0) {
		MPI_Probe(1, PROBED_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		data[LENGTH - 1] = 7;
		MPI_Isend(data, LENGTH, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
		usleep(STALL_MS * 1000);
		sum_ranks(MPI_COMM_WORLD);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		MPI_Recv(&token, 1, MPI_INT, 1, PROBED_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	} else if (rank == 1) {
		MPI_Send(&token, 1, MPI_INT, 0, PROBED_TAG, MPI_COMM_WORLD);
		MPI_Irecv(data, LENGTH, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
		check_that_it_stalls(&request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		CHECK(data[LENGTH - 1] == 7);
		sum_ranks(MPI_COMM_WORLD);
	} else {
		sum_ranks(MPI_COMM_WORLD);
	}
	COUNTED(2, 0);
	free(data);
}
