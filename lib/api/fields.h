/* SPDX-License-Identifier: MIT */
/* Filling in a configuration's fields from the variables. */
#ifndef CC_API_FIELDS_H
#define CC_API_FIELDS_H

#include <errno.h>
#include <string.h>

#include "base/settings.h"
#include "base/settings_check.h"
#include "setup/config.h"

static inline int cc_fill_int(int *field, enum cc_setting setting)
{
	return *field == COLLCOMM_DEFAULT ? cc_getenv_int(cc_settings[setting].name, field) : 0;
}

static inline int cc_or_default(int field, int fallback)
{
	return field == COLLCOMM_DEFAULT ? fallback : field;
}

static inline int cc_fill_text(const char **field, enum cc_setting setting, const char *name)
{
	*field = *field ?: cc_setting(setting);
	if (*field && strnlen(*field, CC_MAX_NAME + 1) > CC_MAX_NAME)
		return cc_error(-EINVAL, "%s is longer than %d bytes", name, CC_MAX_NAME);
	return 0;
}

static inline int cc_check_nranks(int nranks)
{
	if (nranks < 1 || nranks > CC_MAX_RANKS)
		return cc_error(-EINVAL, "nranks is %d; it must be 1 to %d", nranks, CC_MAX_RANKS);
	return 0;
}

static inline int cc_check_rank(const char *name, int rank, int nranks)
{
	if (rank < 0 || rank >= nranks)
		return cc_error(-EINVAL, "%s is %d; with %d ranks it must be 0 to %d", name, rank,
				nranks, nranks - 1);
	return 0;
}

#endif
