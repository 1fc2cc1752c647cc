"""A process in which Triton interprets kernels, with a device's arithmetic in place of NumPy's."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np


def new_process(initializer=None):
    """Triton chooses between interpreting and compiling once, as it is imported."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer)


def interpret():
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime import interpreter

    np.seterr(all="ignore")
    builder = interpreter.InterpreterBuilder
    for name, ulps in {"fdiv": 2, "exp": 2, "sqrt": 1, "log": 1}.items():
        setattr(builder, f"create_{name}", inexact(getattr(builder, f"create_{name}"), ulps))
    builder.create_maxnumf = lambda self, a, b: self.binary_op(a, b, np.fmax)
    builder.create_minnumf = lambda self, a, b: self.binary_op(a, b, np.fmin)


def inexact(operation, ulps):
    """Move results by up to `ulps`, as a fixed function of their bits."""

    def approximate(*args):
        result = operation(*args)
        bits = result.data.view(np.int32)
        error = (bits % 1009 % (2 * ulps + 1) - ulps).astype(np.int32)
        normal = np.isfinite(result.data) & (abs(result.data) > 1e-37)
        result.data = np.where(normal, (bits + error).view(np.float32), result.data)
        return result

    return approximate
