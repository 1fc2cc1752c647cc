"""What the launcher expects of Ray, and how it reads Ray's errors. No Ray is started."""

import inspect
import logging
import re
from pathlib import Path

import pytest
import ray
from ray._private.node import Node
from ray.exceptions import ActorDiedError, RayTaskError, RuntimeEnvSetupError
from ray.train.v2._internal.exceptions import WorkerHealthCheckFailedError
from ray.train.v2.api.exceptions import ControllerError, WorkerGroupError

from hgnn_dist import InputError, launch
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import TrainingError, WorkersLost
from hgnn_dist.launch import notices, ray_group, ray_runtime, ray_train, restarts, versions
from hgnn_dist.launch.resources import Plan
from hgnn_dist.launch.workers import InProcess

PROJECT = (Path(__file__).parents[2] / "pyproject.toml").read_text()


def test_the_range_of_ray_is_the_declared_one_and_ends_at_the_tested_release():
    assert f'"ray[default,train]{versions.RAY_RANGE}"' in PROJECT
    assert versions.ray_fault(ray.__version__) is None
    pinned = re.search(
        r"\nray==2\.(\d+)", Path(__file__).parents[2].joinpath("constraints.txt").read_text()
    )
    assert versions.RAY_RANGE in versions.ray_fault(f"2.{int(pinned[1]) + 1}.0")


def test_the_processes_that_a_local_ray_leaves_out_are_started_by_these_methods():
    starts = inspect.getsource(Node.start_head_processes) + inspect.getsource(
        Node.start_ray_processes
    )
    assert [name for name in ray_runtime.UNUSED_STARTS if f"self.{name}(" not in starts] == []


@pytest.mark.parametrize(
    "cls", [ray_train.Trainer, ray_train.QuietPolicy, ray_group.GroupConfig, ray_group._Backend]
)
def test_every_method_that_is_overridden_exists_in_ray(cls):
    names = [name for name, it in vars(cls).items() if callable(it) or isinstance(it, property)]
    assert names
    assert [name for name in names if not hasattr(cls.__base__, name)] == []


def test_ray_train_makes_its_placement_group_by_the_function_that_is_replaced():
    assert ray_train.worker_group.placement_group is ray_train.placement_group
    assert " = placement_group(" in inspect.getsource(ray_train.worker_group.WorkerGroup)


def test_ray_client_is_refused_before_it_connects(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:1")
    with (
        pytest.raises(InputError, match="hgnn-dist submit"),
        launch.connect(ClusterConfig(workers=2)),
    ):
        pass


def test_a_trial_with_one_worker_reserves_nothing_more(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:1")  # so joining would be refused
    token = launch.trial_plan.set(Plan(1, False, 1, 1))
    try:
        with launch.connect(ClusterConfig(workers="all")) as workers:
            assert isinstance(workers, InProcess)
    finally:
        launch.trial_plan.reset(token)


def raised_remotely(error):
    return RayTaskError("f", f"Traceback\n{'  File ...' * 99}\n{error!r}", error, pid=1, ip="h")


DIED = WorkerHealthCheckFailedError("A health check failed.", ActorDiedError())


@pytest.mark.parametrize(
    ("error", "kind", "text"),
    [
        (WorkerGroupError("", {1: DIED}), WorkersLost, "died"),
        (WorkerGroupError("", {0: WorkersLost("reset"), 1: DIED}), WorkersLost, "reset"),
        (WorkerGroupError("", {0: WorkersLost("reset"), 1: InputError("bad")}), InputError, "bad"),
        (ActorDiedError(), WorkersLost, "died"),
        (ControllerError(raised_remotely(ValueError("no NCCL"))), TrainingError, "no NCCL"),
        (ControllerError(raised_remotely(ImportError("dgl"))), TrainingError, "a host lacks"),
        (ControllerError(RuntimeEnvSetupError("no room")), TrainingError, "no room"),
        (
            WorkerGroupError("", {0: RuntimeError("invalid device")}),
            TrainingError,
            "invalid device",
        ),
    ],
)
def test_only_a_death_is_worth_a_restart(error, kind, text):
    cause = ray_group.root_cause(error)
    assert type(cause) is kind
    assert text in str(cause)


def test_the_warning_of_a_restart_keeps_the_end_of_a_long_cause(caplog):
    failures = [WorkersLost("The actor died. " + "frame " * 200 + "Out of memory")]

    def attempt():
        if failures:
            raise failures.pop()

    restarts.run_with_restarts(attempt, list, 1)
    assert re.search(r"The actor died.{,300}Out of memory$", caplog.messages[0])


def test_a_warning_of_many_workers_is_shown_once(caplog):
    log, sent, show = logging.getLogger("hgnn_dist.kernels.gpu.choice"), [], notices.Notices()
    with notices.forwarded(sent.append, "hgnn_dist"):
        for share in (100, 100, 50):
            log.warning("%d%% slower", share)
    log.warning("not forwarded")
    caplog.clear()
    for notice in sent:
        show(notice)
    assert caplog.messages == ["100% slower", "50% slower"]
