"""Which errors in a collective count as a lost worker, and so lead to a restart."""

import errno
import os
import signal
from contextlib import closing
from datetime import timedelta
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist

from hgnn_dist.distributed import all_reduce, channel
from hgnn_dist.errors import WorkersLost
from tests.ranks import TIMEOUT, Ranks


def outcome(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return type(error)


def sum_once(reducer):
    reducer.start()
    reducer.wait()


def survive_a_kill(group):
    rows, buffer = channel.Channel(group.rank, 2), torch.ones(3)
    nearby = group.graph_channel
    shared = all_reduce.all_reduce_for(group, buffer)
    group.barrier()
    if group.rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return [
        outcome(rows.all_gather, np.ones(3)),
        outcome(rows.all_gather, np.ones(3)),  # the connection is now known to be closed
        outcome(nearby.all_gather, np.ones(3)),
        outcome(group.all_gather_object, "item"),
        outcome(sum_once, all_reduce.TorchAllReduce(buffer, 2)),
        outcome(sum_once, shared),
    ]


def test_a_killed_rank_is_a_lost_worker(tmp_path):
    with closing(Ranks(2, tmp_path / "rendezvous")) as ranks:
        ranks.start(survive_a_kill)
        assert ranks.pipes[0].poll(TIMEOUT)
        assert ranks.pipes[0].recv() == (True, [WorkersLost] * 6)


def wait_for_an_absent_rank(group):
    rows, short, found = channel.Channel(group.rank, 2), timedelta(seconds=0.3), []
    with mock.patch("hgnn_dist.distributed.group.TIMEOUT", short):
        shared = all_reduce.all_reduce_for(group, torch.ones(3))
    if group.rank == 0:
        found += [outcome(sum_once, shared)]
        with mock.patch.object(channel, "TIMEOUT", short):
            found += [outcome(rows.all_gather, np.ones(3)) for _ in range(2)]
            found += [outcome(channel.Channel, 0, 2)]
    group.barrier()
    shared.close()
    return found


def test_a_rank_that_never_arrives_is_a_lost_worker(tmp_path):
    with closing(Ranks(2, tmp_path / "rendezvous")) as ranks:
        assert ranks.run(wait_for_an_absent_rank) == [[WorkersLost] * 4, []]


def make_mistakes(group):
    too_many = np.array([2, 2])
    found = [
        outcome(group.graph_channel.all_to_all, np.ones(3), too_many, too_many),
        outcome(channel.Channel(group.rank, 2).all_to_all, np.ones(3), too_many, too_many),
        outcome(group.all_reduce_max, torch.ones(3, dtype=torch.uint16)),
    ]
    with mock.patch("tempfile.mkdtemp", side_effect=OSError(errno.ENOSPC, "disk full")):
        found += [outcome(all_reduce.all_reduce_for, group, torch.ones(3))]
    return found


def test_a_wrong_shape_or_type_or_a_full_disk_is_not_a_lost_worker(ranks):
    assert ranks(2, make_mistakes) == [[RuntimeError] * 3 + [OSError]] * 2


@pytest.mark.parametrize(
    ("error", "lost"),
    [
        (dist.DistBackendError("NCCL error in: ...\nncclRemoteError: A call failed"), True),
        (dist.DistBackendError("NCCL error in: ...\nncclSystemError: System call"), True),
        (dist.DistBackendError("Watchdog caught collective operation timeout: WorkNCCL"), True),
        (dist.DistBackendError("NCCL communicator was aborted on rank 0."), True),
        (dist.DistNetworkError("Failed to recv, got 0 bytes."), True),
        (dist.DistStoreError("wait timeout after 600000ms, keys: /0"), True),
        (dist.DistBackendError("NCCL error in: ...\nncclInvalidUsage: This usually"), False),
        (dist.DistBackendError("NCCL error in: ...\nncclInvalidArgument: Invalid value"), False),
        (dist.DistBackendError("NCCL error in: ...\nncclUnhandledCudaError: Call to"), False),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), False),
        (torch.OutOfMemoryError("CUDA out of memory."), False),
    ],
)
def test_the_errors_of_nccl_and_the_store_are_told_apart(error, lost):
    with pytest.raises(WorkersLost if lost else type(error)), channel.collective():
        raise error
