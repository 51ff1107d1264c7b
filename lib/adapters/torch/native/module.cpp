// SPDX-License-Identifier: MIT
/* collcomm_torch._native. Whatever may wait for a peer or a lock releases the GIL. */
#include <numeric>

#include <pybind11/chrono.h>
#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "backend.hpp"

namespace collcomm_torch
{

static c10::intrusive_ptr<c10d::Backend> join(pybind11::handle rendezvous, int rank, int size,
					      std::chrono::milliseconds timeout,
					      const std::string &name, bool is_default)
{
	auto allgather = [rendezvous](const std::string &record) {
		pybind11::gil_scoped_acquire gil;

		return rendezvous.attr("allgather")(pybind11::bytes(record)).cast<std::string>();
	};
	auto meeting = std::make_shared<Meeting>(allgather, rank, size, timeout);
	std::vector<int> everyone(size);

	std::iota(everyone.begin(), everyone.end(), 0);
	return make_backend(Group::make(meeting->make_parts(everyone, 0, timeout), timeout, name,
					is_default ? meeting : nullptr),
			    rank, size);
}

static c10::intrusive_ptr<c10d::Backend> subset(const std::vector<int> &members, uint64_t tag,
						int rank, std::chrono::milliseconds timeout,
						const std::string &name)
{
	GroupParts parts = Group::default_meeting()->make_parts(members, tag, timeout);

	return make_backend(Group::make(std::move(parts), timeout, name, nullptr), rank,
			    members.size());
}

static at::Tensor allocate(const std::string &group, int64_t bytes)
{
	return Group::find(group)->allocate(bytes);
}

static void limit_threads(const std::string &group, int threads)
{
	Group::find(group)->limit_threads(threads);
}

static std::map<std::string, std::variant<uint64_t, std::string>> stats(const std::string &group)
{
	auto [library, parallel_loops] = Group::find(group)->stats();

	return {
		{ "calls", library.calls },
		{ "staged_bytes", library.staged_bytes },
		{ "peer_bytes", library.peer_bytes },
		{ "net_bytes", library.net_bytes },
		{ "hosts", library.hosts },
		{ "algorithm", library.algorithm },
		{ "path", library.path },
		{ "transport", library.transport },
		{ "network", library.network },
		{ "waiting", library.waiting },
		{ "parallel_loops", parallel_loops },
	};
}

/* PyTorch's own translation of its exceptions would not cover this module's functions. */
static void translate(std::exception_ptr exception)
{
	try {
		std::rethrow_exception(exception);
	} catch (const c10::ValueError &error) {
		PyErr_SetString(PyExc_ValueError, error.what_without_backtrace());
	} catch (const c10::DistBackendError &error) {
		pybind11::set_error(pybind11::module_::import("torch.distributed")
					    .attr("DistBackendError"),
				    error.what_without_backtrace());
	}
}

PYBIND11_MODULE(_native, module)
{
	pybind11::call_guard<pybind11::gil_scoped_release> without_gil;

	pybind11::register_local_exception_translator(translate);
	module.def("join", join, without_gil);
	module.def("subset", subset, without_gil);
	module.def("allocate", allocate, without_gil);
	module.def("limit_threads", limit_threads, without_gil);
	module.def("stats", stats, without_gil);
	module.def("finish_all_at_exit", Group::finish_all_at_exit, without_gil);
}

} // namespace collcomm_torch
