# SPDX-License-Identifier: GPL-2.0
"""What a later call implies for earlier ones, and the order of calls that callbacks make."""

import os
import random
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist

from asynchrony import full
from collectives import strided
from harness import announce, await_event, join_group, raises, ranks, same

# Copying this many elements takes far longer than a small collective.
LARGE = 500_000
LATER_CALLS = [dist.barrier, dist.monitored_barrier, lambda: dist.all_reduce(full(1, 1)),
               lambda: dist.broadcast(full(1, 1), 0, async_op=True).wait(),
               lambda: dist.barrier(async_op=True).get_future().wait()]


@ranks(2)
def a_later_call_completes_earlier_outputs(rank, size):
    for step, later in enumerate(2 * LATER_CALLS, 1):
        parts, tensor = [full(0, LARGE) for _ in range(size)], strided(full(step, LARGE))
        works = [dist.all_gather(parts, full(step, LARGE), async_op=True),
                 dist.all_reduce(tensor, async_op=True)]
        later()
        assert [tensor[-1].item(), parts[-1][-1].item()] == [2 * step, step]
        assert all(work.is_completed() for work in works)


@ranks(2)
def a_call_reads_what_earlier_ones_wrote(rank, size):
    for async_op in False, True:
        tensor, parts, rows = strided(full(1, 4)), [full(0, 4), full(0, 4)], full(rank, 2)
        if rank == 1:
            await_event(f"queued{async_op}")
        dist.all_reduce(tensor, async_op=True)
        dist.all_reduce(tensor, async_op=True)
        dist.all_gather(parts, tensor, async_op=True)
        dist.all_reduce(rows, async_op=True)
        dist.all_to_all_single(rows, rows, async_op=True)
        announce(f"queued{async_op}")
        dist.reduce_scatter(total := full(0, 4), parts, async_op=async_op)
        dist.barrier()
        same([total, rows], [full(8, 4), full(1, 2)])


def check_messages_before_collectives(rank, size):
    ahead, behind = (rank + 1) % size, (rank - 1) % size
    standing = dist.irecv(last := full(0, 1), behind, tag=9)
    for step, later in enumerate(LATER_CALLS, 1):
        # The first receive is posted only after a collective has passed its send.
        works = [dist.isend(full(step, 1), ahead, tag=1)]
        later()
        works += [dist.irecv(small := full(0, 1), behind, tag=1),
                  dist.irecv(large := strided(full(0, LARGE)), behind),
                  dist.isend(full(step, LARGE), ahead)]
        later()
        assert [large[-1].item(), small.item()] == [step, step]
        for work in works:
            work.wait()
    assert not standing.is_completed()
    dist.barrier()
    dist.send(full(7, 1), ahead, tag=9)
    dist.barrier()
    same(last, full(7, 1))


@ranks(3)
def a_collective_completes_receives_whose_sends_came_before_it(rank, size):
    check_messages_before_collectives(rank, size)


@ranks(3, join=False)
def a_collective_completes_receives_across_hosts(rank, size):
    os.environ["COLLCOMM_HOST_ID"] = f"host{rank // 2}"
    join_group(rank, size)
    check_messages_before_collectives(rank, size)


@ranks(2)
def a_receive_completes_earlier_ones_from_its_source(rank, size):
    if rank == 1:
        return [dist.send(full(1, count), 0) for count in 5 * (LARGE, 1)]
    for _ in range(5):
        dist.irecv(large := strided(full(0, LARGE)), 1)
        dist.recv(full(0, 1), 1)
        assert large[-1].item() == 1


class Sums:
    """All calls have one size and their own values, so a wrong order gives wrong sums."""

    def __init__(self, rank, size):
        self.size, self.random, self.checks = size, random.Random(rank), []

    def pause(self):
        time.sleep(self.random.choice([0, 0, 0.0005, 0.003]))

    def reduce(self, value, async_op=True, group=None):
        self.pause()
        self.checks.append((tensor := full(value, 8), full(value * self.size, 8)))
        work = dist.all_reduce(tensor, group=group, async_op=async_op)
        return work and work.get_future()

    def then(self, future, callback):
        self.pause()
        return future.then(lambda _: callback())

    def check(self, futures, calls):
        torch.futures.wait_all(futures)
        dist.barrier()
        assert len(self.checks) == calls
        same(*zip(*self.checks))


@ranks(3)
def chains_of_callbacks_keep_one_order(rank, size):
    sums, futures = Sums(rank, size), []
    for base in range(0, 400, 10):
        future = sums.then(sums.reduce(base), lambda base=base: sums.reduce(base + 1).wait())
        future = sums.then(future, lambda base=base: sums.reduce(base + 2, async_op=False))
        futures.append(sums.then(future, lambda base=base: sums.then(
            sums.reduce(base + 3), lambda: sums.reduce(base + 4))))
        sums.reduce(base + 5, async_op=base % 30 != 0)
    sums.check(futures, 240)


@ranks(3)
def callbacks_that_are_attached_after_later_calls_keep_one_order(rank, size):
    sums, futures, other = Sums(rank, size), [], dist.new_group()
    for base in range(0, 400, 20):
        group = other if base % 40 else None
        for index, future in enumerate([sums.reduce(base + index) for index in range(4)], base + 4):
            futures.append(sums.then(future, lambda index=index, group=group:
                                     sums.reduce(index, group=group).wait()))
        first, second = sums.reduce(base + 8), sums.reduce(base + 9)
        sums.then(second, lambda base=base: sums.reduce(base + 10))
        sums.reduce(base + 11)
        futures.append(sums.then(first, lambda base=base: sums.reduce(base + 12)))
        sums.reduce(base + 13, async_op=False)
    sums.check(futures, 280)


@ranks(3)
def callbacks_wait_for_other_futures(rank, size):
    sums, futures = Sums(rank, size), []
    for base in range(0, 200, 10):
        first, *others = [sums.reduce(base + index) for index in range(4)]
        futures.append(sums.then(first, lambda base=base, others=others:
                                 (others[-1].wait(), sums.reduce(base + 4))))
        both = torch.futures.collect_all([sums.reduce(base + 5), sums.reduce(base + 6)])
        futures.append(sums.then(both, lambda base=base: sums.reduce(base + 7)))
    sums.check(futures, 160)


@ranks(2)
def a_callback_waits_for_a_call_that_it_holds(rank, size):
    for index, wait in enumerate([lambda work: work.wait(), lambda work: work.get_future().wait()]):
        if rank == 1:
            await_event(f"queued{index}")
            for value in 1, 2, 3, 4:
                dist.all_reduce(full(value))
            continue
        tensors = [full(value) for value in (1, 2, 3, 4)]
        future = dist.all_reduce(tensors[0], async_op=True).get_future()
        future = future.then(lambda _: (wait(held), dist.all_reduce(tensors[2])))
        held = dist.all_reduce(tensors[1], async_op=True)
        last = dist.all_reduce(tensors[3], async_op=True)
        announce(f"queued{index}")
        last.wait()
        future.wait()
        same(tensors, [full(value) for value in (2, 4, 6, 8)])


@ranks(2)
def a_refused_call_keeps_its_place_behind_callbacks(rank, size):
    if rank == 1:
        await_event("refused")
    future = dist.all_reduce(tensor := full(1), async_op=True).get_future()
    future.then(lambda _: dist.all_reduce(tensor))
    with raises(TypeError, "cannot reduce"):
        dist.all_reduce(tensor, dist.ReduceOp.BXOR, async_op=True)
    announce("refused")
    dist.all_reduce(tensor)
    same(tensor, full(8))


@ranks(2)
def a_callback_that_never_returns_is_a_timeout(rank, size):
    if rank == 1:
        await_event("attached")
        dist.barrier()
        return await_event("timed out")
    released = threading.Event()
    future = dist.barrier(async_op=True).get_future().then(lambda _: released.wait())
    announce("attached")
    dist.set_timeout(timedelta(milliseconds=100))
    with raises(dist.DistBackendError, "must follow a future's callback"):
        dist.barrier()
    announce("timed out")
    released.set()
    future.wait()
