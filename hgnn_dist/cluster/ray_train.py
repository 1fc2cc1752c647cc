"""Running work on Ray Train, which places the workers and forms their process group."""

import logging
import signal
import threading
import uuid
from pathlib import Path

import ray
import torch
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.v2.api.exceptions import TrainingFailedError
from ray.util.queue import Queue

from hgnn_dist.cluster.resources import Plan
from hgnn_dist.errors import HgnnError, TrainingError
from hgnn_dist.group import Group, Listener, Work

log = logging.getLogger(__name__)


def launch(plan: Plan, work: Work, scratch: Path, report: Listener) -> None:
    needs = {"CPU": plan.cpus, **({"GPU": 1} if plan.on_gpu else {})}
    free = ray.available_resources()
    if any(free.get(kind, 0) < amount * plan.workers for kind, amount in needs.items()):
        log.warning("The cluster is busy. Waiting for room for %d workers.", plan.workers)
    news = Queue(actor_options={"num_cpus": 0})
    relay = threading.Thread(target=_relay, args=(news, report), daemon=True)
    relay.start()
    trainer = TorchTrainer(
        _work,
        train_loop_config={"work": work, "threads": plan.threads, "news": news},
        torch_config=TorchConfig(backend="nccl" if plan.on_gpu else "gloo"),
        scaling_config=ScalingConfig(
            num_workers=plan.workers, use_gpu=plan.on_gpu, resources_per_worker=needs
        ),
        # Under a name that it has seen, Ray would resume by itself.
        run_config=RunConfig(name=f"ray-{uuid.uuid4().hex}", storage_path=str(scratch)),
    )
    # Ray Train takes over Ctrl-C for good, and answers it by exiting with status 0.
    interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit()
    except SystemExit:
        raise KeyboardInterrupt from None
    except TrainingFailedError as error:
        raise _explain(error) from None
    finally:
        if signal.getsignal(signal.SIGINT) != interrupt:
            signal.signal(signal.SIGINT, interrupt)
        news.put(None)
        relay.join()
        news.shutdown(force=True)


def _work(given: dict) -> None:
    torch.set_num_threads(given["threads"])
    given["work"](Group.joined(get_device()), given["news"].put)


def _relay(news: Queue, report: Listener) -> None:
    while (item := news.get()) is not None:
        report(item)


def _explain(error: TrainingFailedError) -> HgnnError:
    """A worker's own message where it left one, else Ray's account of the failure."""
    for failure in getattr(error, "worker_failures", {}).values():
        if isinstance(failure, HgnnError):
            return failure
    return TrainingError(f"a worker failed.\n{error}")
