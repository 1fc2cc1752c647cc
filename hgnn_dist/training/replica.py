"""One worker's copy of the model and its optimiser, and what keeps all copies equal."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hgnn_dist.config.schema import Config
from hgnn_dist.distributed.all_reduce import all_reduce_for
from hgnn_dist.distributed.group import Group
from hgnn_dist.graph.rows import CHUNK_VALUES
from hgnn_dist.inputs.sharded_embedding import tables_of
from hgnn_dist.optim.flat_adam import FlatAdam

# The numbers that are summed along with the gradients, at the start of their buffer.
LOSS, TABLE_SQUARED_NORM, SAVE, STOP, HEADER_SIZE = range(5)


class StepResult(NamedTuple):
    """What all workers know after a step. `loss` is None if the step was skipped as not finite."""

    loss: float | None
    save: bool
    stop: bool


class PendingResult:
    """A `StepResult` that may still be on its way from the device."""

    def __init__(self, header: Tensor, scale: Tensor) -> None:
        self._values, self._arrived = torch.cat([header, scale[None]]), None
        if header.is_cuda:
            stream = torch.cuda.current_stream(header.device)
            self._values = self._values.to("cpu", non_blocking=True)  # into pinned memory
            self._arrived = stream.record_event()

    def result(self) -> StepResult:
        if self._arrived:
            self._arrived.synchronize()
        loss, _, save, stop, scale = self._values.tolist()
        return StepResult(loss if scale >= 0 else None, save > 0, stop > 0)


class Replica:
    """A step is `backward`, `start_all_reduce`, `wait_all_reduce` and `step`, on every worker.

    One all-reduce sums the gradients, the loss and two flags: "save a checkpoint" and "stop". All
    workers then hold the same sums and run the same deterministic optimiser, so they stay equal.
    """

    def __init__(self, model: nn.Module, config: Config, group: Group) -> None:
        self._train, self._group, self.tables = config.train, group, tables_of(model)
        self.optimizer = FlatAdam(
            model, config.train.weight_decay, config.model.kernels, HEADER_SIZE, group.device
        )
        self._buffer = self.optimizer.buffer
        self._header = self._buffer[:HEADER_SIZE]
        self._fields = self._header.unbind()
        self._all_reduce = all_reduce_for(group, self._buffer)

    def backward(self, loss: Tensor) -> None:
        """Replace the gradients by those of this worker's part of the loss."""
        self._buffer.zero_()
        self._fields[LOSS].copy_(loss.detach())
        loss.backward()

    def start_all_reduce(self, save: bool, stop: bool) -> None:
        """Start to sum the gradients, and whether this worker asks to save or to stop."""
        for field, value in ((SAVE, save), (STOP, stop)):
            if value:
                self._fields[field].fill_(value)
        for table in self.tables:
            table.send_grads()
        if not self.tables:
            self._all_reduce.start()

    def wait_all_reduce(self) -> None:
        if self.tables:  # the norm of their gradients is known only once those have arrived
            self._fields[TABLE_SQUARED_NORM].fill_(sum(it.reduce_grads() for it in self.tables))
            self._all_reduce.start()
        self._all_reduce.wait()

    def step(self, lr_factor: float) -> PendingResult:
        """Clip the summed gradients and take one Adam step, or none if anything is not finite."""
        gradients, max_norm = self.optimizer.gradients, self._train.max_grad_norm
        squared_norm = gradients.dot(gradients) + self._fields[TABLE_SQUARED_NORM]
        # 1 if both are finite, and else NaN. That makes Adam skip, so the host need not wait.
        scale = (squared_norm + self._fields[LOSS]).mul_(0).add_(1)
        if max_norm:
            scale *= (max_norm * squared_norm.rsqrt()).clamp_max(1)
        self.optimizer.step(self._train.lr * lr_factor, scale)
        for table in self.tables:
            table.step(self._train.table_lr * lr_factor, scale.cpu())
        return PendingResult(self._header, scale)

    def close(self) -> None:
        self._all_reduce.close()

    def max_difference(self) -> float:
        """Return the largest difference between any two workers in any parameter or moment."""
        largest = self._buffer.new_zeros(())
        for tensor in self.optimizer.tensors():
            for values in tensor.flatten().split(CHUNK_VALUES) if tensor.numel() else ():
                extremes = torch.stack([values, -values])
                self._group.all_reduce_max(extremes)
                largest = largest.maximum(extremes.sum(dim=0).max())
        return float(largest)

    def broadcast_state(self) -> None:
        """Give every worker rank 0's parameters and moments."""
        for tensor in self.optimizer.tensors():
            self._group.broadcast(tensor)
