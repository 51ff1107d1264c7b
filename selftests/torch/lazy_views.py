# SPDX-License-Identifier: GPL-2.0
"""Tensors whose values differ from their memory: those of conj(), and its imaginary part."""

import torch
import torch.distributed as dist

from harness import ranks, same


def conjugated(values):
    return values.conj_physical().conj()


def negated(values):
    return torch.complex(torch.zeros_like(values), -values).conj().imag


def conjugated_and_negated(values):
    return torch._neg_view(conjugated(-values))


@ranks(2)
def lazy_views_are_read_and_written(rank, size):
    # The functions of torch.distributed refuse some of these tensors, but a group's methods do not.
    group, peer = dist.group.WORLD, 1 - rank
    for view, unit in (conjugated, 1 + 2j), (negated, 1.0), (conjugated_and_negated, 1 + 2j):
        def lazy(*values):
            return view(torch.tensor(values) * unit)

        def check(work, tensors, *values):
            work.wait()
            assert all(tensor.is_conj() or tensor.is_neg() for tensor in tensors)
            same(torch.cat(tensors), torch.tensor(values) * unit)

        check(group.allreduce(out := [lazy(rank + 1)]), out, 3)
        check(group.broadcast(out := [lazy(rank + 1)]), out, 1)
        check(group.allgather([out := [lazy(0), lazy(0)]], [lazy(rank + 1)]), out, 1, 2)
        check(group.all_gather_single(out := lazy(0, 0), lazy(rank + 1)), [out], 1, 2)
        check(group.reduce_scatter(out := [lazy(0)], [[lazy(1), lazy(2)]]), out, 2 + 2 * rank)
        check(group.alltoall(out := [lazy(0), lazy(0)], [lazy(rank + 1)] * 2), out, 1, 2)
        sending = group.send([lazy(rank + 1)], peer, 0)
        check(group.recv(out := [lazy(0)], peer, 0), out, peer + 1)
        dist.reduce_scatter_single(out := lazy(0), lazy(1, 2))
        check(sending, [out], 2 + 2 * rank)
        torch.ops.collcomm.all_reduce_(out := lazy(rank + 1))
        same([out, torch.ops.collcomm.all_reduce(out)], [lazy(3), lazy(6)])


@ranks(2)
def gloo_still_reads_lazy_views(rank, size):
    gloo = dist.new_group(backend="gloo")
    for view, unit in (conjugated, 1 + 2j), (negated, 1.0):
        values = torch.tensor([1, 2]) * unit
        if rank == 0:
            gloo.send([view(values)], 1, 0).wait()
        else:
            gloo.recv([seen := torch.zeros_like(values)], 0, 0).wait()
            same(seen, values)
