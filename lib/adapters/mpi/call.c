// SPDX-License-Identifier: MIT
/* Turns a failure into an error code of MPI that carries our message. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "call.h"

/* An MPI never takes a code back and may have few, so a class reuses its own in turn. */
#define CODES_A_CLASS 8
#define MAX_CLASSES 16

static struct codes {
	int class;
	unsigned int used;
	int codes[CODES_A_CLASS];
} classes[MAX_CLASSES];

static int make_code(int class, const char *message)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct codes *own = classes;
	int *code, made = class;

	pthread_mutex_lock(&lock);
	while (own->class && own->class != class)
		own++;
	own->class = class;
	code = &own->codes[own->used++ % CODES_A_CLASS];
	if ((*code || !pmpi.Add_error_code(class, code)) && !pmpi.Add_error_string(*code, message))
		made = *code;
	pthread_mutex_unlock(&lock);
	return made;
}

void cc_mpi_fail(struct cc_mpi_call *call, int class, const char *format, ...)
{
	char message[MPI_MAX_ERROR_STRING - 1];
	va_list args;
	int length;

	if (call->error)
		return;
	length = snprintf(message, sizeof(message), "collcomm: %s: ", call->name);
	va_start(args, format);
	vsnprintf(message + length, sizeof(message) - length, format, args);
	va_end(args);
	call->error = make_code(class, message);
}

void cc_mpi_fail_in_collcomm(struct cc_mpi_call *call, int err)
{
	int class = MPI_ERR_OTHER;

	/* All other arguments have been checked by then. */
	if (err == -EINVAL)
		class = MPI_ERR_BUFFER;
	else if (err == -ENOMEM)
		class = MPI_ERR_NO_MEM;
	cc_mpi_fail(call, class, "%s", collcomm_last_error());
}

int cc_mpi_raise(struct cc_mpi_call *call)
{
	/* A call that collcomm refuses takes its turn, so peers fail rather than hang. */
	if (!call->made && call->comm->ours)
		collcomm_allgather(NULL, NULL, SIZE_MAX, COLLCOMM_UINT8, call->comm->ours, NULL);
	if (!call->raised)
		pmpi.Comm_call_errhandler(call->comm->handle, call->error);
	return call->error;
}

size_t *cc_mpi_open_table(struct cc_mpi_call *call, struct cc_mpi_table *table, size_t count)
{
	table->values = count <= ARRAY_SIZE(table->few) ? table->few :
							  malloc(count * sizeof(size_t));
	if (!table->values)
		cc_mpi_fail(call, MPI_ERR_NO_MEM, "no memory for %zu counts", count);
	return table->values;
}

void cc_mpi_close_table(struct cc_mpi_table *table)
{
	if (table->values != table->few)
		free(table->values);
}
