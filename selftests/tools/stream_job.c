// SPDX-License-Identifier: GPL-2.0
/* A sum on a stream, as a program or a plug-in. The communicator is left alive. */
#include <collcomm.h>
#include <stdio.h>

#ifndef TLS_MIB
#define TLS_MIB 0
#endif

static __thread volatile char ballast[(TLS_MIB << 20) + 1];

static void use_much_stack(int status, void *arg)
{
	volatile char frame[1 << 20];

	for (size_t i = sizeof(frame); i; i -= 1024)
		frame[i - 1] = ballast[0];
}

/* Returns 0 or 1. It makes a communicator if *@comm is NULL. */
int add_up(struct collcomm_comm **comm)
{
	struct collcomm_stream *stream = NULL;
	int value, err = *comm ? 0 : collcomm_init(comm, NULL);

	value = err ? 0 : collcomm_rank(*comm) + 1;
	err = err ?: collcomm_stream_create(&stream);
	err = err   ?:
		      collcomm_allreduce(&value, &value, 1, COLLCOMM_INT32, COLLCOMM_SUM, *comm,
					 stream);
	err = err ?: collcomm_stream_callback(stream, use_much_stack, NULL);
	err = err ?: collcomm_stream_synchronize(stream);
	if (err)
		fprintf(stderr, "%s\n", collcomm_last_error());
	else
		printf("the sum is %d\n", value);
	collcomm_stream_destroy(stream);
	return !!err;
}

int main(void)
{
	struct collcomm_comm *comm = NULL;

	return add_up(&comm) || collcomm_destroy(comm);
}
