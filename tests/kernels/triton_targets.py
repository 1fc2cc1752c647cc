"""Compile the kernels for a CUDA architecture that is not here, by the path that a launch takes."""

import re
import subprocess
import tempfile

import torch
import triton
from triton.backends.compiler import GPUTarget

from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.graph.block import Block, SparseRows
from hgnn_dist.kernels.gpu import operators
from hgnn_dist.kernels.moments import AdamState


class FakeDriver:
    """As much of a Triton driver as compiling needs."""

    def __init__(self, architecture):
        self.architecture = architecture

    def get_current_device(self):
        return self.architecture

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", self.architecture, 32)


def use_every_operator(width, count, offset):
    """`offset` shifts the tensors that callers may cut from larger buffers."""

    def cut(*shape, dtype=torch.float32):
        return torch.zeros(offset + torch.Size(shape).numel(), dtype=dtype)[offset:].view(shape)

    block = Block(cut(count + 1, dtype=torch.int64), cut(count, dtype=torch.int64))
    weight = torch.zeros(width, count, requires_grad=True)
    rows = operators.project(SparseRows(block.indptr, block.indices, cut(count)), weight)
    rows = operators.convolve(rows, cut(width), cut(2, width), cut(), block)
    isometries = Isometries(cut(count, width // 2), cut(count, width), cut(count))
    indices = block.indices, block.indices
    lifted = operators.relate(rows, isometries, cut(2, width), cut(), *indices)
    rows = operators.aggregate(*lifted, block, torch.zeros(count, requires_grad=True))
    operators.squared_distance(rows, rows, cut()).sum().backward()
    points = AdamState(*(torch.zeros(count, columns) for columns in (width, width, 1, 1)))
    operators.move_points(points, block.indices, torch.zeros(count, width), 1, cut())
    numbers = AdamState(*(torch.zeros(count) for _ in range(3)), cut(1))
    operators.move_euclidean(numbers, *(torch.zeros(count) for _ in range(3)), 0.1, cut())


def compile_all(architecture, width, uses=((32, 0),)):
    """{kernel: [(registers, bytes of stack)]}, with an entry for each binary that was built."""
    built = {}

    def compile_only(kernel, grid):
        def launch(*args, **constants):
            binary = kernel.warmup(*args, grid=grid, **constants)
            name = f"{kernel.fn.__module__.rpartition('.')[2]}.{kernel.fn.__name__}"
            built.setdefault(name, {})[binary.hash] = binary

        return launch

    triton.runtime.driver.set_active(FakeDriver(architecture))
    triton.JITFunction.__getitem__ = compile_only  # for good, so call this in a process of its own
    for count, offset in uses:
        use_every_operator(width, count, offset)
    return {name: [resources(b) for b in binaries.values()] for name, binaries in built.items()}


def resources(binary):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(binary.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        report = subprocess.check_output(command, text=True)
    return tuple(map(int, re.search(r"REG:(\d+) STACK:(\d+)", report).groups()))
