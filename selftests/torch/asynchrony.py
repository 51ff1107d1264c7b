# SPDX-License-Identifier: GPL-2.0
import gc
import threading
import time
import weakref
from datetime import timedelta

import torch
import torch.distributed as dist

from collectives import strided
from harness import announce, await_event, raises, ranks, same


def full(value, count=1000):
    return torch.full((count,), float(value))


@ranks(2)
def work_is_pending_until_the_peer_comes(rank, size):
    if rank == 1:
        await_event("checked")
    work = dist.all_reduce(tensor := strided(full(rank + 1)), async_op=True)
    if rank == 0:
        assert not work.is_completed() and not work.get_future().done()
        with raises(dist.DistBackendError, "the wait timed out"):
            work.wait(timedelta(milliseconds=10))
        announce("checked")
    assert work.get_future().wait()[0] is tensor
    assert work.is_completed() and work.wait()
    same([tensor, *work.result()], [full(3), full(3)])


@ranks(3)
def queued_and_direct_calls_keep_their_order(rank, size):
    tensors, works = [full(rank + index, 1 + 997 * index) for index in range(60)], []
    for index, tensor in enumerate(tensors):
        works.append(dist.all_reduce(tensor, async_op=(index + rank) % 3 != 0))
    for work in filter(None, reversed(works)):
        work.wait()
    same(tensors, [full(3 + 3 * index, 1 + 997 * index) for index in range(60)])


@ranks(2)
def a_dropped_tensor_lives_until_its_call_ends(rank, size):
    tensor = full(rank + 1, 1 << 20)
    if rank == 1:
        await_event("dropped")
        dist.all_reduce(tensor)
        return same(tensor, full(3, 1 << 20))
    dist.all_reduce(tensor, async_op=True)
    alive = weakref.ref(tensor)
    del tensor
    gc.collect()
    assert alive() is not None
    announce("dropped")
    while alive() is not None:
        time.sleep(0.001)


@ranks(2)
def callbacks_call_collectives(rank, size):
    def go_on(future):
        tensor = future.value()[0]
        dist.all_reduce(tensor)
        dist.all_reduce(tensor, async_op=True).wait()
        dist.all_reduce(tensor, async_op=True).get_future().wait()
        sending = dist.isend(tensor + rank, 1 - rank)
        dist.irecv(tensor, 1 - rank).get_future().wait()
        sending.wait()
        return tensor

    if rank == 1:
        await_event("chained")
    future = dist.all_reduce(full(1), async_op=True).get_future().then(go_on)
    announce("chained")
    same(future.wait(), full(16 + 1 - rank))


@ranks(2)
def destroying_a_group_completes_its_calls_and_callbacks(rank, size):
    seen = []
    if rank == 1:
        await_event("chained")
    future = dist.all_reduce(full(1), async_op=True).get_future()
    future.then(lambda done: seen.append(done.value()[0]))
    announce("chained")
    group = dist.group.WORLD
    dist.destroy_process_group()
    same(seen, [full(2)])
    with raises(dist.DistBackendError, "has been destroyed"):
        group.allreduce([full(1)])


@ranks(2)
def threads_share_a_group(rank, size):
    results = []

    def reduce_often(async_op):
        for _ in range(100):
            work = dist.all_reduce(tensor := full(rank + 1), async_op=async_op)
            results.append((not async_op or work.wait()) and torch.equal(tensor, full(3)))

    threads = [threading.Thread(target=reduce_often, args=(index % 2 == 0,)) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [True] * 400


@ranks(2)
def a_waiting_collective_holds_up_neither_python_nor_messages(rank, size):
    if rank == 1:
        dist.recv(tensor := full(0), 0)
        same(tensor, full(7))
        return dist.barrier()
    thread = threading.Thread(target=dist.barrier)
    thread.start()
    time.sleep(0.05)
    dist.send(full(7), 1)
    thread.join()
