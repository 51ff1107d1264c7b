// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "base/process.h"
#include "bootstrap/bootstrap.h"

#define PREFIX "collcomm1-"
#define PREFIX_LENGTH (sizeof(PREFIX) - 1)
#define SECRET_BYTES ((size_t)32)

int cc_id_create(struct collcomm_id *id)
{
	uint8_t secret[SECRET_BYTES];
	int err = cc_random(secret, sizeof(secret));

	if (err)
		return err;
	*id = (struct collcomm_id){ PREFIX };
	cc_hex(id->text + PREFIX_LENGTH, secret, sizeof(secret));
	return 0;
}

int cc_id_check(const char *text)
{
	if (strnlen(text, sizeof(struct collcomm_id)) != PREFIX_LENGTH + 2 * SECRET_BYTES ||
	    strncmp(text, PREFIX, PREFIX_LENGTH) != 0 ||
	    strspn(text + PREFIX_LENGTH, "0123456789abcdef") != 2 * SECRET_BYTES)
		return cc_error(-EINVAL,
				"the id is not from collcomm_id_create(), or was changed on its way here");
	return 0;
}
