# SPDX-License-Identifier: MIT
"""The allgather through which a group's ranks meet, made of calls to its store.

A store outlives torchrun's restarts, and any rank may be replaced while the others wait. So each
rank publishes a new random nonce, and the records are filed under a digest of all ranks' nonces.
A record under that name was written by a process that had read this rank's nonce, so it cannot be
a stale one. When a nonce changes, the ranks start again under the new name.
"""

import contextlib
import hashlib
import secrets
import time
from datetime import timedelta

import torch.distributed as dist

# A store cannot wait for a value to change, so ranks poll it: less often, the longer they wait.
SHORTEST_PAUSE = 0.0002
LONGEST_PAUSE = 0.25
RANKS_TO_NAME = 16


class RankReplaced(Exception):
    """A new process has taken a rank, so the meeting has to start again."""


def _nonce_key(rank: int) -> str:
    return f"collcomm/nonce/{rank}"


class Rendezvous:
    def __init__(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> None:
        self._nonces: list[bytes] = []
        self._store = store
        self._rank = rank
        self._size = size
        self._seconds = timeout.total_seconds()
        self._nonce_keys = [_nonce_key(peer) for peer in range(size)]
        self._written: list[str] = []
        self._name = ""
        self._round = 0
        self._write(_nonce_key(rank), secrets.token_bytes(16))

    def begin(self) -> None:
        """Waits until all ranks have seen the same nonces."""
        self._nonces = []
        self._await_keys(self._nonce_keys)
        self._nonces = self._store.multi_get(self._nonce_keys)
        self._name = hashlib.sha256(b"".join(self._nonces)).hexdigest()[:32]
        self._round = 0
        self.allgather(b"ready")

    def allgather(self, record: bytes) -> bytes:
        keys = [f"collcomm/{self._name}/{self._round}/{peer}" for peer in range(self._size)]
        self._round += 1
        self._write(keys[self._rank], record)
        self._await_keys(keys)
        records = self._store.multi_get(keys)
        for peer, other in enumerate(records):
            if len(other) != len(record):
                raise dist.DistBackendError(
                    f"collcomm: rank {peer}'s record in the store has {len(other)} bytes instead "
                    f"of {len(record)}; install the same build on all ranks")
        return b"".join(records)

    def clear(self) -> None:
        """Deletes this rank's records, once no rank will read them again."""
        # Some stores cannot delete. The records are public, and no later meeting trusts them.
        with contextlib.suppress(RuntimeError):
            for key in self._written:
                self._store.delete_key(key)

    def _write(self, key: str, value: bytes) -> None:
        self._store.set(key, value)
        self._written.append(key)

    def _await_keys(self, keys: list[str]) -> None:
        waited = 0.0
        while not self._store.check(keys):
            if self._nonces and self._store.multi_get(self._nonce_keys) != self._nonces:
                raise RankReplaced
            if 0 < self._seconds <= waited:
                self._raise_if_missing(keys)
            pause = min(max(waited / 8, SHORTEST_PAUSE), LONGEST_PAUSE)
            time.sleep(pause)
            # A clock would also count the time for which the job was suspended.
            waited += pause

    def _raise_if_missing(self, keys: list[str]) -> None:
        missing = [str(peer) for peer, key in enumerate(keys) if not self._store.check([key])]
        if missing:
            more = ", ..." if len(missing) > RANKS_TO_NAME else ""
            raise dist.DistStoreError(
                f"collcomm: rank{'s' * (len(missing) > 1)} {', '.join(missing[:RANKS_TO_NAME])}"
                f"{more} of {self._size} did not join the group within its timeout of "
                f"{self._seconds:g} s; see the output there")
