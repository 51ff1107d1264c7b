// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdlib.h>

#include "base/locality.h"

bool cc_locality_parse(struct cc_locality *locality, const char *text)
{
	*locality = (struct cc_locality){};
	for (int domain = CC_DOMAIN_SOCKET; domain >= CC_DOMAIN_CACHE; domain--) {
		if (isdigit((unsigned char)*text)) {
			char *end;
			unsigned long number = strtoul(text, &end, 10);

			if (number > CC_MAX_DOMAIN_NUMBER)
				return false;
			locality->id[domain] = number + 1;
			text = end;
		} else if (*text++ != '*') {
			return false;
		}
		if (*text++ != (domain == CC_DOMAIN_CACHE ? '\0' : '.'))
			return false;
	}
	return true;
}
