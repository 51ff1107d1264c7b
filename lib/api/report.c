// SPDX-License-Identifier: MIT

#include "api/report.h"

int cc_report(const char *function, int err)
{
	return cc_error(err, "%s: %s", function, cc_error_text());
}
