# SPDX-License-Identifier: GPL-2.0
import os
import signal
import sys
import threading
import time
from datetime import timedelta

import collcomm_torch
import torch.distributed as dist
from torch.distributed import DistBackendError

from asynchrony import full
from harness import announce, await_event, raises, ranks, same

SOON = timedelta(milliseconds=100)


@ranks(3, killed=2)
def a_killed_rank_is_an_exception(rank, size):
    if rank == 2:
        await_event("receiving0")
        await_event("receiving1")
        os.kill(os.getpid(), signal.SIGKILL)
    receiving = dist.irecv(full(0), 2)
    announce(f"receiving{rank}")
    with raises(DistBackendError, "collcomm_allreduce: .*rank 2"):
        dist.all_reduce(full(1))
    with raises(DistBackendError, "collcomm.*rank 2"):
        receiving.wait()
    announce(f"told{rank}")
    await_event(f"told{1 - rank}")


@ranks(2, killed=1)
def a_killed_rank_fails_futures(rank, size):
    if rank == 1:
        await_event("queued")
        os.kill(os.getpid(), signal.SIGKILL)
    works = [dist.all_reduce(full(1), async_op=True) for _ in range(3)]
    announce("queued")
    for work in works:
        with raises(RuntimeError, "collcomm.*rank 1"):
            work.get_future().wait()
        with raises(DistBackendError, "collcomm.*rank 1"):
            work.wait()


@ranks(2)
def a_late_rank_is_named(rank, size):
    waits = [lambda group: dist.all_reduce(full(1), group=group),
             lambda group: dist.all_reduce(full(1), group=group, async_op=True).wait(),
             lambda group: dist.recv(full(1), 1, group)]
    groups = [dist.new_group() for _ in waits]
    dist.monitored_barrier()
    if rank == 1:
        return await_event("timed out")
    for wait, group in zip(waits, groups):
        dist.set_timeout(SOON, group)
        with raises(DistBackendError, "collcomm.*rank 1"):
            wait(group)
    with raises(DistBackendError, "collcomm_barrier: .*rank 1"):
        dist.monitored_barrier(timeout=SOON)
    announce("timed out")


@ranks(2)
def ranks_that_disagree_are_told(rank, size):
    other = dist.new_group()
    with raises(DistBackendError, "ranks disagree"):
        dist.all_reduce(full(1, 3 + rank))
    if rank == 0:
        with raises(TypeError, "cannot reduce"):
            dist.all_reduce(full(1), dist.ReduceOp.BXOR, other)
    # Rank 0's second call must not pair with rank 1's first.
    with raises(DistBackendError, "refused"):
        dist.all_reduce(full(1), group=other)


@ranks(2)
def abort_ends_what_is_pending(rank, size):
    if rank == 1:
        await_event("aborted")
        with raises(DistBackendError, "abort"):
            dist.barrier()
        return
    receiving = dist.irecv(full(0), 1)
    aborter = threading.Timer(0.05, dist.distributed_c10d._abort_process_group)
    group = dist.group.WORLD
    aborter.start()
    with raises(DistBackendError, "abort"):
        dist.barrier(group)
    with raises(DistBackendError, "abort"):
        receiving.wait()
    aborter.join()
    announce("aborted")


@ranks(2)
def destroying_a_group_ends_an_unmatched_receive(rank, size):
    receiving = dist.irecv(full(0), 1 - rank)
    dist.barrier()
    dist.destroy_process_group()
    with raises(DistBackendError, "collcomm"):
        receiving.wait()


@ranks(2, exits=True)
def the_interpreter_exits_with_work_pending(rank, size):
    groups = [dist.new_group() for _ in range(2)]
    window = collcomm_torch.symmetric_zeros(100)
    # Neither rank ever joins what the other starts.
    future = dist.all_reduce(full(1), group=groups[rank], async_op=True).get_future()
    future.then(lambda done: time.sleep(0.05))
    threading.Thread(target=dist.barrier, args=(groups[rank],), daemon=True).start()
    return window, future, dist.irecv(full(0), 1 - rank)


@ranks(2)
def later_exit_handlers_can_use_an_idle_group(rank, size):
    work = dist.all_reduce(tensor := full(1), async_op=True)
    dist.barrier()
    collcomm_torch._native.finish_all_at_exit()
    assert work.get_future().done()
    dist.all_reduce(tensor)
    same(tensor, full(4))


@ranks(2)
def a_forked_child_leaves_the_group_alone(rank, size):
    dist.all_reduce(window := collcomm_torch.symmetric_zeros(100), async_op=True).wait()
    if not (child := os.fork()):
        try:
            with raises(DistBackendError, "fork"):
                dist.all_reduce(full(1))
            del window
            dist.destroy_process_group()
            collcomm_torch._native.finish_all_at_exit()
        except BaseException as error:
            print(repr(error), file=sys.stderr)
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    dist.all_reduce(window.fill_(1), async_op=True).wait()
    same(window, full(2, 100))
