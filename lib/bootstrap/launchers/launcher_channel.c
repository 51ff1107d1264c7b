// SPDX-License-Identifier: MIT
/* Chooses the protocol of the launcher that started this process, and uses it once. */
#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/settings.h"
#include "bootstrap/launchers/launcher.h"
#include "bootstrap/launchers/launcher_channel.h"
#include "bootstrap/launchers/pmi1.h"
#include "bootstrap/launchers/pmix.h"

static int exchange(struct cc_launcher_data *data, uint64_t deadline)
{
	if (cc_getenv("PMI_FD") && cc_launch_owns("PMI_RANK"))
		return cc_pmi1_exchange(data, deadline);
	if (cc_getenv("PMIX_NAMESPACE") && cc_getenv("PMIX_RANK") && cc_launch_owns("PMIX_RANK"))
		return cc_pmix_exchange(data, deadline);
	return cc_error(-ENOENT, "the launcher offers neither PMIx nor PMI-1");
}

int cc_launcher_exchange(struct cc_launcher_data *data, int timeout_ms)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static bool spent;
	int err;

	pthread_mutex_lock(&lock);
	if (spent)
		err = cc_error(-EALREADY, "this process has already let go of its launcher");
	else
		err = exchange(data, cc_deadline(cc_run_time(), timeout_ms));
	spent = err != -ENOENT;
	pthread_mutex_unlock(&lock);
	return err;
}
