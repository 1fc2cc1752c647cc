"""The Ray that runs a sweep's trials, and how many of them fit on it at once."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from contextvars import ContextVar
from functools import cache

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import data_variables
from hgnn_dist.launch import devices, ray_runtime, resources, torchrun
from hgnn_dist.launch.notices import Notices
from hgnn_dist.launch.resources import Capacity, Plan
from hgnn_dist.launch.signals import interrupts

Layout = tuple[int, Plan]  # how many trials run at once, and the workers of each


def plan_trials(cluster: ClusterConfig, parallel: int | None, capacity: Capacity) -> Layout:
    """Divide `capacity` among `parallel` trials, or among as many as fit if that is None."""
    single = resources.plan(cluster, capacity)
    slots = min(capacity.max_workers, capacity.gpus) if single.on_gpu else capacity.max_workers
    limit = slots // single.workers
    if parallel is None:
        threads = single.threads if os.environ.get("OMP_NUM_THREADS", "").isdecimal() else 1
        parallel = max(1, min(limit, capacity.cpus // (single.workers * threads)))
    if parallel > limit:
        raise InputError(
            f"parallel={parallel}, but {capacity.name} has room for at most {limit} trial(s) of "
            f"{single.workers} worker(s) at once."
        )
    together = cluster.model_copy(update={"workers": parallel * single.workers})
    return parallel, resources.plan(together, capacity)._replace(workers=single.workers)


class Pool:
    """Starts or joins Ray when the first trials arrive, and keeps it for the next ones.

    A local Ray is sized for one layout, so trials that need another layout restart it.
    """

    def __init__(self) -> None:
        self._stack, self._notices = ExitStack(), Notices()
        self._tried = cache(devices.on_this_machine)  # so that it warns once
        self._open: tuple[Capacity, Layout, ray_runtime.Environment] | None = None

    def check(self, cluster: ClusterConfig, parallel: int | None) -> None:
        """Raise InputError if the trials cannot run, as far as is known without starting Ray."""
        if torchrun.is_active():
            raise InputError("a sweep runs on Ray. Start it once, without torchrun.")
        if self._is_local():
            plan_trials(self._tried(cluster), parallel, resources.local_capacity())

    def _is_local(self) -> bool:
        return self._open[0].local if self._open else not ray_runtime.cluster_is_given()

    def run(
        self,
        cluster: ClusterConfig,
        parallel: int | None,
        functions: Sequence[Callable[[], None]],
        on_end: Callable[[int, bool], None],
    ) -> None:
        """Call each function as a trial with the workers of `cluster`. See `run_trials`."""
        try:
            with redirect_stdout(sys.stderr), interrupts(None):  # Ray prints notices to stdout
                layout, environment = self._start(cluster, parallel)
                from hgnn_dist.launch.ray_tune import run_trials  # once Ray's variables are set

                with interrupts(None):  # again, since Ray has installed its own signal handler
                    run_trials(functions, on_end, *layout, environment, self._notices)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._open = None
        with redirect_stdout(sys.stderr):
            self._stack.close()

    def _start(
        self, cluster: ClusterConfig, parallel: int | None
    ) -> tuple[Layout, ray_runtime.Environment]:
        if not self._is_local():
            if not self._open:
                self._stack.enter_context(ray_runtime.join_cluster())
            from hgnn_dist.launch.ray_placement import grown_for

            capacity = grown_for(cluster, 1 if cluster.workers == "all" else parallel or 1)
            self._open = capacity, plan_trials(cluster, parallel, capacity), data_variables()
            return self._open[1:]
        capacity = resources.local_capacity()
        layout = count, trial = plan_trials(self._tried(cluster), parallel, capacity)
        if not self._open or self._open[1] != layout:
            self.close()
            ray = ray_runtime.start_local(trial._replace(workers=count * trial.workers))
            self._open = capacity, layout, {**data_variables(), **self._stack.enter_context(ray)}
        return self._open[1:]


_shared: ContextVar[Pool | None] = ContextVar("pool", default=None)


@contextmanager
def shared_pool() -> Iterator[Pool]:
    """Yield the enclosing `with` block's pool, or a new one. So several sweeps can share a Ray."""
    if pool := _shared.get():
        yield pool
        return
    token = _shared.set(pool := Pool())
    try:
        yield pool
    finally:
        _shared.reset(token)
        pool.close()
