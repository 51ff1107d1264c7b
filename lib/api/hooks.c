// SPDX-License-Identifier: MIT
/* The caller's hooks. Only its own thread reads them, so they need no lock. */
#include "api/entry.h"

int collcomm_set_parallel_for(struct collcomm_comm *comm, collcomm_parallel_for_fn parallel_for,
			      void *arg, int nthreads)
{
	int err = cc_check_comm(comm) ?: cc_check_not_in_callback();

	if (!err && parallel_for && (nthreads < 1 || nthreads > COLLCOMM_MAX_THREADS))
		err = cc_error(-EINVAL, "nthreads is %d; it must be 1 to %d", nthreads,
			       COLLCOMM_MAX_THREADS);
	if (err)
		return cc_report(__func__, err);
	comm->core.lent.parallel_for = parallel_for;
	comm->core.lent.parallel_arg = arg;
	comm->core.lent.nthreads = parallel_for ? nthreads : 0;
	return 0;
}

int collcomm_set_idle_hook(struct collcomm_comm *comm, collcomm_idle_fn idle, void *arg)
{
	int err = cc_check_comm(comm) ?: cc_check_not_in_callback();

	if (err)
		return cc_report(__func__, err);
	comm->core.lent.idle = idle;
	comm->core.lent.idle_arg = arg;
	return 0;
}
