# SPDX-License-Identifier: MIT
"""collcomm as a backend of torch.distributed, which imports this when a group first names it."""

import atexit
import contextlib
import importlib
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from . import operators
from .rendezvous import RankReplaced, Rendezvous, has_restarted

__all__ = ["limit_threads", "register", "stats", "symmetric_zeros"]


def _load_native() -> Any:
    built_for = Path(__file__).with_name("torch_version.txt").read_text()
    if built_for != str(torch.__version__):
        raise ImportError(f"collcomm_torch was built for PyTorch {built_for}, and this is "
                          f"{torch.__version__}; pip install it again")
    return importlib.import_module("._native", __name__)


_native = _load_native()
# By rank, those of the default group's meeting.
_default_nonces: list[bytes] = []


def _check_member(world_rank: int) -> None:
    """A member that has restarted waits to join the default group, and will never come here."""
    store = dist.PrefixStore("cpu/", dist.distributed_c10d._get_default_store())
    if world_rank < len(_default_nonces) and has_restarted(store, world_rank,
                                                           _default_nonces[world_rank]):
        raise dist.DistBackendError(f"collcomm: rank {world_rank} was restarted before it joined "
                                    "the new group; this rank has to restart too")


def _join(group: Any, backend_options: object) -> Any:
    members = group.global_ranks_in_group
    rendezvous = Rendezvous(group.store, group.group_rank, group.group_size, group.timeout,
                            lambda peer: _check_member(members[peer]) if members else None)
    while True:
        with contextlib.suppress(RankReplaced):
            rendezvous.begin()
            backend = _native.join(rendezvous, group.group_rank, group.group_size, group.timeout,
                                   group.group_id, not members)
            if not members:
                _default_nonces[:] = rendezvous.nonces
            return backend


def _name(group: dist.ProcessGroup | None) -> str:
    return "" if group is None else str(group.group_name)


def register() -> None:
    """Makes "collcomm" a backend. This is the package's entry point."""
    dist.Backend.register_backend("collcomm", _join, extended_api=True, devices=["cpu"])


def symmetric_zeros(*shape: int, dtype: torch.dtype | None = None,
                    group: dist.ProcessGroup | None = None) -> torch.Tensor:
    """A tensor that the group's ranks on this host map, so that collectives need not stage it.

    All ranks of the group call this together. The window lives as long as the tensor or its views.
    """
    like = torch.empty(*shape or [()], dtype=dtype, device="meta")
    memory: torch.Tensor = _native.allocate(_name(group), like.nbytes)
    return memory.view(like.dtype).view(like.shape)


def limit_threads(threads: int, group: dist.ProcessGroup | None = None) -> None:
    """Sets how many of PyTorch's threads a large call may use [the CPUs that this rank owns]."""
    _native.limit_threads(_name(group), threads)


def stats(group: dist.ProcessGroup | None = None) -> dict[str, int | str]:
    """This rank's counters for the group's collectives, and how the last one ran."""
    return dict(_native.stats(_name(group)))


operators.describe_to_tracers()
register()
atexit.register(_native.finish_all_at_exit)
