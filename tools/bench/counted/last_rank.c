// SPDX-License-Identifier: MIT
/*
 * Small AllReduces for callgrind to count. A rank that is given an argument comes last to each, so
 * that it never waits. The first calls, which make the plan, are outside counted_call().
 */
#include <collcomm.h>
#include <stdio.h>
#include <unistd.h>

#define WARM_CALLS 4
#define COUNTED_CALLS 4
#define LATE_US 150000

static float input[2], output[2];

static __attribute__((noinline)) int counted_call(struct collcomm_comm *comm)
{
	return collcomm_allreduce(input, output, 2, COLLCOMM_FLOAT32, COLLCOMM_SUM, comm, NULL);
}

int main(int argc, char **argv)
{
	struct collcomm_comm *comm;
	int err = collcomm_init(&comm, NULL);

	for (int call = 0; !err && call < WARM_CALLS + COUNTED_CALLS; call++) {
		if (argc > 1)
			usleep(LATE_US);
		err = call < WARM_CALLS ? collcomm_allreduce(output, input, 2, COLLCOMM_FLOAT32,
							     COLLCOMM_SUM, comm, NULL) :
					  counted_call(comm);
	}
	err = err ?: collcomm_destroy(comm);
	if (err)
		fprintf(stderr, "%s\n", collcomm_last_error());
	return !!err;
}
