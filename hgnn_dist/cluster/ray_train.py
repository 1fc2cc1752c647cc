"""Running the loop on Ray Train, which places the workers and forms their process group."""

import logging
import threading
import uuid

import ray
import torch
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.v2.api.exceptions import TrainingFailedError
from ray.util.queue import Queue

from hgnn_dist.cluster.resources import Plan
from hgnn_dist.errors import HgnnError, TrainingError
from hgnn_dist.group import Group
from hgnn_dist.training.progress import Report
from hgnn_dist.training.trainer import Job, run_job

log = logging.getLogger(__name__)


def launch(plan: Plan, job: Job, report: Report) -> None:
    needs = {"CPU": plan.cpus, **({"GPU": 1} if plan.on_gpu else {})}
    free = ray.available_resources()
    if any(free.get(kind, 0) < amount * plan.workers for kind, amount in needs.items()):
        log.warning("The cluster is busy. Waiting for room for %d workers.", plan.workers)
    news = Queue(actor_options={"num_cpus": 0})
    relay = threading.Thread(target=_relay, args=(news, report), daemon=True)
    relay.start()
    trainer = TorchTrainer(
        _work,
        train_loop_config={"job": job, "threads": plan.threads, "news": news},
        torch_config=TorchConfig(backend="nccl" if plan.on_gpu else "gloo"),
        scaling_config=ScalingConfig(
            num_workers=plan.workers, use_gpu=plan.on_gpu, resources_per_worker=needs
        ),
        # Under a name that it has seen, Ray would resume by itself.
        run_config=RunConfig(name=f"ray-{uuid.uuid4().hex}", storage_path=str(job.run.scratch)),
    )
    try:
        trainer.fit()
    except TrainingFailedError as error:
        raise _explain(error, job) from None
    finally:
        news.put(None)
        relay.join()
        news.shutdown(force=True)


def _work(given: dict) -> None:
    torch.set_num_threads(given["threads"])
    run_job(given["job"], Group.joined(get_device()), given["news"].put)


def _relay(news: Queue, report: Report) -> None:
    while (item := news.get()) is not None:
        report(item)


def _explain(error: TrainingFailedError, job: Job) -> HgnnError:
    """A worker's own message where it left one, else Ray's account of the failure."""
    for failure in getattr(error, "worker_failures", {}).values():
        if isinstance(failure, HgnnError):
            return failure
    return TrainingError(
        f"a worker failed. Set train.resume=true output.dir={job.run.path} to continue from the "
        f"last checkpoint.\n{error}"
    )
