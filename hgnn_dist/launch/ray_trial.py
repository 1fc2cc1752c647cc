"""The actor in which Ray Tune runs one trial after another, and the actor that hands them out."""

import _thread
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import ray
import torch
from ray import cloudpickle, tune
from ray.exceptions import RayError

from hgnn_dist.errors import TrainingError
from hgnn_dist.launch import ray_reservation, trial_plan
from hgnn_dist.launch.notices import Notice, forwarded
from hgnn_dist.launch.ray_runtime import MISSING_PACKAGE, set_environment, start_actor_on_this_node
from hgnn_dist.launch.resources import Plan
from hgnn_dist.launch.signals import interrupts

WATCH_SECONDS = 1.0
# The driver has given the warnings about data and settings itself.
FORWARDED = ("hgnn_dist.kernels", "hgnn_dist.launch")


def start_dispatcher(functions: Sequence[Callable[[], None]]) -> Any:
    """Start the actor that gives each trial its function, and passes on a request to stop."""

    class Dispatcher:  # a local class is pickled by value, so its process imports no torch
        def __init__(self, pickled: list[bytes]) -> None:
            self.pickled, self.stopped = pickled, False

        def function(self, index: int) -> bytes | None:
            return None if self.stopped else self.pickled[index]

        def stop(self) -> None:
            self.stopped = True

        def is_stopped(self) -> bool:
            return self.stopped

    return start_actor_on_this_node(Dispatcher, list(map(cloudpickle.dumps, functions)))


class TrialActor(tune.Trainable):
    """Runs a whole trial as one `step`. An exception is returned, to tell it from a crash."""

    def setup(self, config: dict[str, Any]) -> None:
        self._plan = Plan(**config["plan"])
        set_environment({**config["environment"], "OMP_NUM_THREADS": str(self._plan.threads)})
        torch.set_num_threads(self._plan.threads)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        notices: list[Notice] = []
        trial_plan.set(self._plan)
        name = ray_reservation.of_trial(self.config["prefix"], self.config["index"])
        ray_reservation.trial_name.set(name)
        with forwarded(notices.append, *FORWARDED):
            return {"done": True, "exception": self._run(), "notices": notices}

    def _run(self) -> Exception | None:
        dispatcher, ended = self.config["dispatcher"], threading.Event()
        try:
            with suppress(KeyboardInterrupt), interrupts(None):
                if pickled := ray.get(dispatcher.function.remote(self.config["index"])):
                    threading.Thread(target=_watch, args=(dispatcher, ended), daemon=True).start()
                    cloudpickle.loads(pickled)()
        except ImportError as error:
            return TrainingError(f"{MISSING_PACKAGE}\n{error}")
        except Exception as error:
            return error
        finally:
            ended.set()
        return None


def _watch(dispatcher: Any, ended: threading.Event) -> None:
    """Turn a request to stop into Ctrl-C, on which a run saves. Exit if the driver is gone."""
    interrupted = False
    try:
        while not ended.wait(WATCH_SECONDS):
            if ray.get(dispatcher.is_stopped.remote()) and not interrupted and not ended.is_set():
                interrupted = True
                _thread.interrupt_main()
    except RayError:
        os._exit(1)
