"""Running work on Ray Train, which places the workers and forms their process group.

Ray Train's own retries are off, since they cannot tell a user's error from a crash.
"""

import os
import tempfile
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from typing import Any

import ray
import torch
from ray import cloudpickle
from ray.exceptions import RayError
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer, get_device
from ray.train.v2.api.config import FailureConfig
from ray.train.v2.api.exceptions import TrainingFailedError

from hgnn_dist.collector import collect_seldom
from hgnn_dist.distributed.channel import TIMEOUT
from hgnn_dist.distributed.group import Group, MessageCallback, Work
from hgnn_dist.errors import HgnnError, TrainingError, WorkersLost
from hgnn_dist.launch import ray_runtime
from hgnn_dist.launch.notices import forwarded
from hgnn_dist.launch.ray_group import GroupConfig, root_cause
from hgnn_dist.launch.ray_runtime import MISSING_PACKAGE, Environment
from hgnn_dist.launch.resources import Plan

POLL_SECONDS = 0.5  # each call takes a few milliseconds from the workers' cores
HEARTBEAT_SECONDS = 1.0
SILENT_SECONDS = 35  # Ray itself takes just over a minute to give up on a host that does not answer
NO_RETRIES = FailureConfig(controller_failure_limit=0, max_preemption_failures=0)


class Trainer(TorchTrainer):
    """Ray Train's trainer, less two default behaviours."""

    _controller: Any = None

    def fit(self) -> Any:
        try:
            return super().fit()
        except KeyboardInterrupt:  # whose traceback would keep the controller alive
            if self._controller is not None:
                ray.kill(self._controller)
            raise

    def _register_sigint_handler(self, controller: Any) -> None:
        """Register none. Ray Train's handler kills the workers, and then exits with status 0."""
        self._controller = controller

    def _create_default_callbacks(self) -> list[Any]:
        """Leave out the callback for Ray Data, which would start a process that is never used."""
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]  # typed as V1's
        return [it for it in callbacks if type(it).__name__ != "DatasetsCallback"]


def launch(
    plan: Plan,
    environment: Environment,
    work: Work,
    on_message: MessageCallback,
    stop: threading.Event,
) -> None:
    """Start the workers of `plan`, run `work` on each, and wait for them.

    Args:
        plan: The workers to start.
        environment: Variables to set in each worker.
        work: The function that each worker calls.
        on_message: Called in a background thread with each message from a worker, and with a
            `Notice` for each warning that one logs.
        stop: When this is set, so is `group.stop` on the workers.

    Raises:
        WorkersLost: A worker or its node died.
        HgnnError: A worker raised it. Any other exception in a worker becomes a TrainingError.
    """
    # The watcher is one more process to start, and the workers never read its notices.
    os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
    # Ray Train would notice up to 2 s late that the workers have ended.
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", str(POLL_SECONDS))
    mailbox = _start_mailbox(plan.workers)
    # Pickled here, or Ray Train's controller would import all that `work` needs just to forward it.
    config = {
        "work": cloudpickle.dumps(work),
        "threads": plan.threads,
        "environment": environment,
        "mailbox": mailbox,
    }
    done = threading.Event()
    relay = threading.Thread(target=_relay, args=(mailbox, on_message, done), daemon=True)
    relay.start()
    threading.Thread(target=_pass_on_stop, args=(mailbox, stop, done), daemon=True).start()
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as unused:
            Trainer(
                _run_worker,
                train_loop_config=config,
                torch_config=GroupConfig(
                    backend="nccl" if plan.on_gpu else "gloo", timeout_s=TIMEOUT.seconds
                ),
                scaling_config=ScalingConfig(
                    num_workers=plan.workers, use_gpu=plan.on_gpu, resources_per_worker=plan.bundle
                ),
                run_config=RunConfig(storage_path=unused, failure_config=NO_RETRIES),
            ).fit()
    except (TrainingFailedError, RayError) as error:
        failure = root_cause(error)
        if stop.is_set() and isinstance(failure, WorkersLost):
            raise KeyboardInterrupt from None
        raise failure from None
    finally:
        done.set()
        relay.join()
        ray.kill(mailbox)


def _start_mailbox(workers: int) -> Any:
    """Start the actor that carries messages, heartbeats and the request to stop.

    `ray.train.report` cannot carry the messages, since it is a barrier across all workers.
    """

    class Mailbox:  # a local class is pickled by value, so its process imports no torch
        def __init__(self) -> None:
            self.messages: list[Any] = []
            self.stopped = threading.Event()
            self.last_heartbeat: dict[int, float] = {}

        def post(self, message: Any) -> None:
            self.messages.append(message)

        def collect(self) -> list[Any]:
            messages, self.messages = self.messages, []
            return messages

        def stop(self) -> None:
            self.stopped.set()

        @ray.method(concurrency_group="waiting")  # the other methods stay in order, on one thread
        def heartbeat(self, rank: int, wait: float) -> tuple[bool, float]:
            """Wait for a request to stop. Return whether it came, and the longest silence."""
            self.last_heartbeat[rank] = now = time.monotonic()
            silence = now - min(self.last_heartbeat.copy().values())
            return self.stopped.wait(wait), silence

    return ray_runtime.start_actor_on_this_node(Mailbox, concurrency_groups={"waiting": workers})


def _relay(mailbox: Any, deliver: MessageCallback, done: threading.Event) -> None:
    """On the driver: deliver the workers' messages until `done` is set."""
    last = False
    with suppress(RayError):  # if the mailbox is gone, the workers notice that too and exit
        while not last:
            last = done.wait(POLL_SECONDS)
            for message in ray.get(mailbox.collect.remote()):
                deliver(message)


def _pass_on_stop(mailbox: Any, stop: threading.Event, done: threading.Event) -> None:
    while not done.is_set():
        if stop.wait(POLL_SECONDS) and not done.is_set():
            mailbox.stop.remote()
            return


def _run_worker(config: dict) -> None:
    mailbox, group = config["mailbox"], Group.from_process_group(get_device())
    threading.Thread(target=_send_heartbeats, args=(mailbox, group), daemon=True).start()
    ray_runtime.set_environment(config["environment"])
    torch.set_num_threads(config["threads"])
    collect_seldom()
    posted: deque[Any] = deque(maxlen=1)  # posts arrive in order, so only the last is waited for

    def post(message: Any) -> None:
        posted.append(mailbox.post.remote(message))

    try:
        work = cloudpickle.loads(config["work"])
        try:
            with forwarded(post, "hgnn_dist"):
                work(group, post)
        finally:
            ray.get(list(posted))
    except (HgnnError, RayError):
        raise
    except ImportError as error:
        raise TrainingError(f"{MISSING_PACKAGE}\n{error}") from None
    except Exception:
        raise TrainingError(f"worker {group.rank} failed.\n{traceback.format_exc()}") from None


def _send_heartbeats(mailbox: Any, group: Group) -> None:
    """On a worker: pass on a request to stop, and exit if the driver or another worker is gone."""
    silence = 0.0
    with suppress(RayError):
        while silence < SILENT_SECONDS:
            stop, silence = ray.get(mailbox.heartbeat.remote(group.rank, HEARTBEAT_SECONDS))
            if stop:
                group.stop.set()
                time.sleep(HEARTBEAT_SECONDS)
    os._exit(1)
