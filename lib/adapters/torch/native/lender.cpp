// SPDX-License-Identifier: MIT
#include <sched.h>
#include <unistd.h>

#include <ATen/Parallel.h>

#include "communicator.hpp"
#include "lender.hpp"

namespace collcomm_torch
{

/* Unbound ranks each get a thread for every CPU, and those would spin in each other's way. */
static int own_cpus(collcomm_comm *comm)
{
	int online = sysconf(_SC_NPROCESSORS_ONLN);
	collcomm_stats stats = {};
	cpu_set_t allowed;

	stats.size = sizeof(stats);
	if (collcomm_get_stats(comm, &stats) || std::string_view(stats.waiting) != "spin")
		return 1;
	if (!sched_getaffinity(0, sizeof(allowed), &allowed) && CPU_COUNT(&allowed) < online)
		return CPU_COUNT(&allowed);
	return std::max<int>(1, online * stats.hosts / collcomm_size(comm));
}

Lender::Lender(collcomm_comm *comm) : limit(own_cpus(comm))
{
}

void Lender::parallel_for(int ntasks, void (*task)(int, void *), void *data, void *arg)
{
	static_cast<Lender *>(arg)->loops++;
	at::parallel_for(0, ntasks, 1, [=](int64_t first, int64_t end) {
		for (int64_t index = first; index < end; index++)
			task(index, data);
	});
}

void Lender::lend(collcomm_comm *comm)
{
	int threads = std::min({ at::get_num_threads(), limit, COLLCOMM_MAX_THREADS });

	if (threads == lent_)
		return;
	check(collcomm_set_parallel_for(comm, threads > 1 ? parallel_for : nullptr, this, threads));
	lent_ = threads;
}

} // namespace collcomm_torch
