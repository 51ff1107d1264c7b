// SPDX-License-Identifier: MIT
/* Memory that a device may read and write. */
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "channel/verbs/verbs_region.h"

int cc_verbs_pin_error(const struct cc_verbs_device *device, const char *action)
{
	struct rlimit limit;
	int code = errno;

	/* A limit of 0 gives EPERM. */
	if ((code == ENOMEM || code == EPERM) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		return cc_error(-ENOMEM,
				"cannot %s on %s: RLIMIT_MEMLOCK is %zu KiB; raise it (ulimit -l)",
				action, cc_verbs_name(device), (size_t)limit.rlim_cur / CC_KIB);
	return cc_system_error("%s on %s", action, cc_verbs_name(device));
}

int cc_verbs_pin(const struct cc_verbs *verbs, const struct cc_verbs_device *device, void *start,
		 size_t size, int access, struct ibv_mr **mr)
{
	if (!size || size > device->max_region)
		return cc_error(-EINVAL, "%s pins from 1 to %zu bytes at once, not %zu",
				cc_verbs_name(device), (size_t)device->max_region, size);
	/* No relaxed ordering: a doorbell must not pass the data before it. */
	*mr = verbs->ibv.reg_mr(device->pd, start, size, access);
	return *mr ? 0 : cc_verbs_pin_error(device, "pin memory");
}

struct cc_verbs_region *cc_verbs_register(struct cc_verbs *verbs, void *start, size_t size,
					  uint32_t *key)
{
	struct cc_verbs_region *region;

	/* Children would lose all that shares its first and last pages. */
	if (verbs->ibv.is_fork_initialized() == IBV_FORK_ENABLED &&
	    ((uintptr_t)start | size) % getpagesize())
		return cc_error(NULL, "on this kernel only whole pages can be pinned");
	region = malloc(sizeof(*region));
	if (!region)
		return cc_error(NULL, "no memory was left to register a window");
	region->verbs = verbs;
	if (cc_verbs_pin(verbs, verbs->ports[0].device, start, size,
			 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, &region->mr)) {
		free(region);
		return NULL;
	}
	*key = region->mr->rkey;
	return region;
}

void cc_verbs_deregister(struct cc_verbs_region *region, bool inherited)
{
	if (region && !inherited)
		region->verbs->ibv.dereg_mr(region->mr);
	free(region);
}
