"""Every Triton kernel compiles to machine code for Ampere and Hopper, with no GPU present."""

import importlib.util
import os

import pytest

from tests.kernels.triton_interpreter import new_process
from tests.samples import slow

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
LAYER = [
    f"{part}.{way}"
    for part in ("lift", "edges", "finalize", "distance", "relation")
    for way in ("forward", "backward")
]
OTHERS = ["edges.prepare", "adam._move_points", "adam._move_euclidean", "adam._count_step"]
# One each way, and one with and one without a bias on the edges.
TWICE = ["sparse._multiply", "edges.prepare", "edges.backward"]


def compile_all(*args):
    os.environ.pop("TRITON_INTERPRET", None)
    from tests.kernels import triton_targets

    return triton_targets.compile_all(*args)


@pytest.fixture(scope="module")
def process():
    with new_process() as process:
        yield process


@pytest.mark.parametrize(("architecture", "width"), [pytest.param(80, 4096, marks=slow), (90, 67)])
def test_each_kernel_compiles_once_for_all_sizes_and_hardly_spills(process, architecture, width):
    # Unless told not to, Triton compiles separately for 1, multiples of 16, and aligned addresses.
    uses = [(32, 0), (1, 1), (7, 3)]
    built = process.submit(compile_all, architecture, width, uses).result()
    counts = {name: len(binaries) for name, binaries in built.items()}
    assert counts == dict.fromkeys(LAYER + OTHERS, 1) | dict.fromkeys(TWICE, 2)
    assert max(stack for binaries in built.values() for _, stack in binaries) <= 32
