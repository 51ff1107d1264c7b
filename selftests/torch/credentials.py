# SPDX-License-Identifier: GPL-2.0
"""Who may join a group, given that anybody can read its store and write to it."""

import os

import torch.distributed as dist

import harness
from harness import raises, ranks
from restarts import SIZE, WatchedStore, check_sum, join

SECRET = "a long text that only this job knows"


class RecordingStore(WatchedStore):
    def __init__(self):
        super().__init__()
        self.written = b""

    def set(self, key, value):
        self.written += key.encode() + value
        super().set(key, value)


def live_on_host(number, shares_home):
    os.environ["COLLCOMM_HOST_ID"] = f"host{number}"
    if not shares_home:
        os.environ["XDG_CONFIG_HOME"] = str(harness.scratch / f"config{number}")


def join_and_record(rank):
    join(store := RecordingStore(), rank)
    check_sum(rank)
    check_sum(rank, dist.new_group())
    dist.destroy_process_group()
    assert store.written
    return store.written


@ranks(SIZE, join=False)
def one_host_needs_no_key_file(rank, size):
    join_and_record(rank)
    assert not (harness.scratch / "config").exists()


@ranks(SIZE, join=False)
def hosts_meet_by_a_key_file_that_never_enters_the_store(rank, size):
    live_on_host(rank // 2, shares_home=True)
    written = join_and_record(rank)
    assert (harness.scratch / "config/collcomm/key").read_bytes() not in written


@ranks(SIZE, join=False)
def hosts_meet_by_a_secret_that_never_enters_the_store(rank, size):
    live_on_host(rank // 2, shares_home=False)
    os.environ["COLLCOMM_SECRET"] = SECRET
    assert SECRET.encode() not in join_and_record(rank)


@ranks(SIZE, join=False)
def hosts_with_different_key_files_are_refused(rank, size):
    live_on_host(rank // 2, shares_home=False)
    with raises(dist.DistBackendError, "COLLCOMM_SECRET"):
        harness.join_group(rank, size)


@ranks(SIZE, join=False)
def hosts_with_different_secrets_are_refused(rank, size):
    live_on_host(rank // 2, shares_home=True)
    os.environ["COLLCOMM_SECRET"] = f"{SECRET} {rank // 2}"
    with raises(dist.DistBackendError, "COLLCOMM_SECRET"):
        harness.join_group(rank, size)
