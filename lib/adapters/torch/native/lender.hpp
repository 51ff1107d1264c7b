/* SPDX-License-Identifier: MIT */
/* Lends PyTorch's intra-op threads to the library. */
#pragma once

#include <cstdint>

#include <collcomm.h>

namespace collcomm_torch
{

/* It is used only during its communicator's turn. */
class Lender
{
      public:
	explicit Lender(collcomm_comm *comm);

	/* Follows the calling thread's torch.get_num_threads(), up to the limit. */
	void lend(collcomm_comm *comm);

	int limit;
	uint64_t loops = 0;

      private:
	static void parallel_for(int ntasks, void (*task)(int, void *), void *data, void *arg);

	int lent_ = 1;
};

} // namespace collcomm_torch
