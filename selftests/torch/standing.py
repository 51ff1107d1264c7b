# SPDX-License-Identifier: GPL-2.0
"""Messages that stay pending for long, or for ever."""

import os
import signal
import time
from datetime import timedelta

import torch.distributed as dist

from asynchrony import full
from harness import announce, await_event, join_group, raises, ranks, same
from messages import LARGE


@ranks(2)
def a_message_outlasts_the_timeout_while_nobody_waits(rank, size):
    if rank == 1:
        await_event("stood")
        dist.recv(tensor := full(0, LARGE), 0)
        return dist.send(tensor + 1, 0)
    dist.set_timeout(timedelta(milliseconds=50))
    works = [dist.irecv(tensor := full(0, LARGE), 1), dist.isend(full(1, LARGE), 1)]
    time.sleep(0.3)
    with raises(dist.DistBackendError, "the operation goes on"):
        works[0].wait(timedelta(milliseconds=1))
    dist.set_timeout(timedelta(seconds=60))
    announce("stood")
    for work in works:
        work.wait()
    same(tensor, full(2, LARGE))


@ranks(2)
def a_wait_for_a_message_times_out(rank, size):
    groups = [dist.new_group() for _ in range(2)]
    if rank == 1:
        return await_event("timed out")
    for group, start, verb in zip(groups, [dist.irecv, dist.isend], ["send", "receive"]):
        work = start(full(0, LARGE), 1, group)
        dist.set_timeout(timedelta(milliseconds=50), group)
        with raises(dist.DistBackendError, f"rank 1 did not {verb} a message within .* 50 ms"):
            work.wait()
        assert work.is_completed()
    announce("timed out")


@ranks(2)
def a_suspension_does_not_count_towards_a_wait(rank, size):
    dist.all_gather_object(pids := [None] * size, os.getpid())
    if rank == 0:
        dist.set_timeout(timedelta(seconds=2))
        work = dist.irecv(tensor := full(0), 1)
        announce("waiting")
        work.wait()
        return same(tensor, full(1))
    await_event("waiting")
    for pause, number in (0.05, signal.SIGSTOP), (2, signal.SIGCONT):
        time.sleep(pause)
        os.kill(pids[0], number)
    time.sleep(0.05)
    dist.send(full(1), 0)


def await_exit(pid):
    while os.path.exists(f"/proc/{pid}"):
        time.sleep(0.01)


def check_leaving_with_a_standing_receive(rank, leave):
    """Rank 0 leaves. What it has sent still arrives, and the others go on with their messages."""
    if rank == 0:
        standing = dist.irecv(full(0), 1)
        dist.send(full(5), 2)
        return leave(standing)
    await_event("left")
    if rank == 2:
        dist.recv(tensor := full(0), 0)
        dist.send(tensor, 1)
    else:
        dist.recv(tensor := full(0), 2)
    same(tensor, full(5))


@ranks(3)
def destroying_with_a_standing_receive_loses_no_message(rank, size):
    def destroy(standing):
        dist.destroy_process_group()
        with raises(dist.DistBackendError, "ended before rank 1 sent"):
            standing.wait()
        announce("left")

    check_leaving_with_a_standing_receive(rank, destroy)


@ranks(3, join=False, exits=True)
def exiting_with_a_standing_receive_loses_no_message(rank, size):
    os.environ["COLLCOMM_HOST_ID"] = f"host{rank // 2}"
    join_group(rank, size)
    dist.broadcast_object_list(pid := [os.getpid()], 0)
    if rank == 1:
        await_exit(pid[0])
        announce("left")
    standing = check_leaving_with_a_standing_receive(rank, lambda standing: standing)
    if rank == 0:
        return standing
    # The interpreter's own exit is slow, and only rank 0 needs it.
    dist.destroy_process_group()
    os._exit(0)


@ranks(2, join=False, exits=True)
def a_receiver_that_never_comes_does_not_hold_up_an_exit(rank, size):
    os.environ["COLLCOMM_HOST_ID"] = f"host{rank}"
    join_group(rank, size)
    dist.broadcast_object_list(pid := [os.getpid()], 0)
    if rank == 1:
        await_exit(pid[0])
        os._exit(0)
    dist.set_timeout(timedelta(milliseconds=100))
    # This is more than the receiver's socket holds, and less than the sender's does.
    return dist.isend(full(0, 100_000), 1)


@ranks(2)
def a_standing_send_does_not_hold_up_destroying(rank, size):
    if rank == 1:
        return await_event("destroyed")
    standing = dist.isend(full(0, LARGE), 1)
    dist.destroy_process_group()
    with raises(dist.DistBackendError, "abort"):
        standing.wait()
    announce("destroyed")
