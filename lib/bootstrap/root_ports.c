// SPDX-License-Identifier: MIT
#include "base/process.h"
#include "bootstrap/root_ports.h"

void cc_root_use_range(struct cc_rendezvous_address *root_address, unsigned int first_port)
{
	root_address->addresses.port = min_size(first_port, UINT16_MAX + 1 - CC_PORT_RANGE);
	root_address->nports = CC_PORT_RANGE;
}

int cc_root_here(struct cc_rendezvous_address *root_address)
{
	uint32_t random;
	int err = cc_random(&random, sizeof(random)) ?:
			  cc_find_addresses(&root_address->addresses, NULL);

	if (!err)
		cc_root_use_range(root_address, CC_FIRST_FREE_PORT + random % CC_FREE_PORTS);
	return err;
}
