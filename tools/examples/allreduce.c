// SPDX-License-Identifier: MIT
/* The smallest program. Run it with `collcomm run -n 4 PROGRAM`. */
#include <collcomm.h>
#include <stdio.h>

int main(void)
{
	struct collcomm_comm *comm;
	float value;
	int err;

	err = collcomm_init(&comm, NULL);
	if (!err) {
		value = collcomm_rank(comm) + 1;
		err = collcomm_allreduce(&value, &value, 1, COLLCOMM_FLOAT32, COLLCOMM_SUM, comm,
					 NULL);
	}
	if (!err)
		printf("rank %d: the sum is %g\n", collcomm_rank(comm), value);
	if (collcomm_destroy(comm) || err) {
		fprintf(stderr, "%s\n", collcomm_last_error());
		return 1;
	}
	return 0;
}
