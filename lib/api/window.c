// SPDX-License-Identifier: MIT
/* Windows, and the memory that peers can map. */
#include "api/entry.h"
#include "base/clock.h"
#include "channel/shm/shm_window.h"
#include "setup/register.h"
#include "window/deregister.h"

int collcomm_mem_alloc(void **ptr, size_t size)
{
	int err;

	if (!ptr)
		return cc_report(__func__, cc_error(-EINVAL, "ptr is NULL"));
	*ptr = NULL;
	err = size ? cc_shm_alloc(ptr, size) : 0;
	return err ? cc_report(__func__, err) : 0;
}

int collcomm_mem_free(void *ptr)
{
	int err = ptr ? cc_shm_free(ptr) : 0;

	return err ? cc_report(__func__, err) : 0;
}

static int check_registration(const struct collcomm_comm *comm, const void *buf, size_t size,
			      struct collcomm_window **window, unsigned int flags)
{
	if (!window)
		return cc_error(-EINVAL, "window is NULL");
	if (flags & ~COLLCOMM_WINDOW_SYMMETRIC)
		return cc_error(-EINVAL, "flags is %#x; it must be 0 or COLLCOMM_WINDOW_SYMMETRIC",
				flags);
	if (size && !buf)
		return cc_error(-EINVAL, "buf is NULL");
	if (size > PTRDIFF_MAX || (uintptr_t)buf + size < (uintptr_t)buf)
		return cc_error(-EINVAL, "buf runs past the end of memory");
	if (comm->core.windows.count + comm->registrations_recorded >= CC_MAX_WINDOWS)
		return cc_error(-EINVAL, "the communicator has %d windows already; deregister some",
				CC_MAX_WINDOWS);
	return 0;
}

struct registration {
	void *buf;
	size_t size;
	struct collcomm_window **handle;
};

static int run_registration(struct cc_comm *core, void *arguments)
{
	const struct registration *registration = arguments;
	struct cc_window *window;
	int err = cc_window_register(core, registration->buf, registration->size, &window);

	container_of(core, struct collcomm_comm, core)->registrations_recorded--;
	if (!err)
		*registration->handle = (struct collcomm_window *)cc_displace(NULL, window->name);
	return err;
}

int collcomm_window_register(struct collcomm_comm *comm, void *buf, size_t size,
			     struct collcomm_window **window, unsigned int flags)
{
	struct cc_signature signature = { .what = cc_what(CC_WINDOW_REGISTER, 0, 0) };
	struct cc_operation *operation;
	int err = cc_check_entry(comm);

	if (window)
		*window = NULL;
	if (err)
		return cc_reject(__func__, err);
	err = check_registration(comm, buf, size, window, flags);
	err = err   ?:
		      cc_operation_make(&operation, comm, CC_OP_PROCEDURE, NULL,
					sizeof(struct registration));
	if (err)
		return err == -EINVAL ? cc_refuse(__func__, err, comm, signature) :
					cc_reject(__func__, err);
	operation->procedure = (struct cc_procedure){ signature, run_registration };
	*(struct registration *)operation->extra = (struct registration){ buf, size, window };
	comm->registrations_recorded++;
	return cc_conclude(__func__, cc_operation_submit(operation));
}

/* If the communicator has failed, the window may be left. The proxy is then idle. */
static void drop_in_turn(struct collcomm_comm *comm, struct cc_window *window)
{
	struct cc_operation *operation;

	if (!cc_operation_make(&operation, comm, CC_OP_DEREGISTER, NULL, 0)) {
		operation->window = window;
		cc_operation_submit(operation);
		return;
	}
	while (cc_queue_count(&comm->queue))
		cc_nap(CC_MSEC);
}

int collcomm_window_deregister(struct collcomm_comm *comm, struct collcomm_window *window)
{
	int err = comm ? cc_check_may_block() : cc_check_comm(comm);
	struct cc_window *known;

	if (err)
		return cc_report(__func__, err);
	known = cc_window_by_name(&comm->core, (uintptr_t)window);
	if (!known)
		return cc_report(__func__, cc_explain_unknown_window());
	if (comm->core.transport.process == cc_process_token) {
		if (!cc_queue_is_idle(&comm->queue))
			drop_in_turn(comm, known);
		if (!cc_window_by_name(&comm->core, (uintptr_t)window))
			return 0;
		cc_abort_if_unfinished(&comm->core);
	}
	err = cc_window_deregister(&comm->core, known);
	return err ? cc_report(__func__, err) : 0;
}
