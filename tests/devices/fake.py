"""A device that computes on the CPU, and refuses what CUDA refuses.

It goes by the name `meta`, the only one besides `cpu` with which a CPU build of torch does
autograd. It does not stand in for streams, NCCL, Triton or autocast.
"""

import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest
import torch
import torch.distributed as dist
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from hgnn_dist import kernels
from hgnn_dist.inputs import node_inputs
from hgnn_dist.kernels import reference
from hgnn_dist.launch.workers import InProcess
from hgnn_dist.links import indexes
from hgnn_dist.sampling import device_sampler, prefetcher

DEVICE, HOST = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
TAKE_HOST_SCALARS = {aten.fill_, aten.masked_fill, aten.masked_fill_, aten.index_fill_}
FLOATS_ONLY = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.mv, aten.addmv, aten.dot}
FROM_DATA = {torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor}
COLLECTIVES = {dist.all_reduce, dist.broadcast}


class WrongDevice(BaseException):
    """No `except Exception` of the product can hide it."""


class OnDevice(Tensor):
    """A tensor on the device. Its values are in the CPU tensor `held`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        self = Tensor._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=DEVICE)
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return compute(operator, args, kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.held})"

    def __format__(self, spec):
        return format(self.held, spec)

    def tolist(self):
        return self.held.tolist()

    def numpy(self, force=False):
        if not force:
            raise WrongDevice("NumPy was given a tensor on the device")
        return self.held.numpy()


class Generator(torch.Generator):
    """One that may be made for the device. It then draws what the host's would."""

    def __new__(cls, device=HOST):
        self = super().__new__(cls)
        self.on_device = torch.device(device) == DEVICE
        return self


class Autocast(torch.autocast):
    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


def compute(operator, args, kwargs):
    """Run an operator on the CPU, and put its results where CUDA would."""
    there, here = {}, []

    def unwrap(value):
        if isinstance(value, OnDevice):
            there[id(value.held)] = value
            return value.held
        if isinstance(value, Tensor):
            assert not value.is_meta, f"the values of an argument of {operator} were lost"
            here.append(value)
        return type(value)(map(unwrap, value)) if type(value) in (list, tuple) else value

    def wrap(value):
        if isinstance(value, Tensor):
            return there[id(value)] if id(value) in there else OnDevice(value)
        return type(value)(map(wrap, value)) if type(value) in (list, tuple) else value

    plain, named = unwrap(args), {key: unwrap(it) for key, it in kwargs.items()}
    target = kwargs.get("device") or (DEVICE if there else HOST)
    if there and here and not may_mix(operator, args, here):
        shapes = [tuple(it.shape) for it in here]
        raise WrongDevice(f"{operator} met tensors on the device, and {shapes} on the host")
    if operator.overloadpacket in FLOATS_ONLY and not args[0].is_floating_point():
        raise WrongDevice(f"CUDA has no {operator} for {args[0].dtype}")
    if "device" in named:
        named["device"] = HOST
    result = operator(*plain, **named)
    if operator is aten.copy_.default:
        return args[0]
    assert torch.Tag.inplace_view not in operator.tags, "the wrapper would keep its old shape"
    return wrap(result) if target == DEVICE else result


def may_mix(operator, args, here):
    """CUDA allows copies, indices from the host, and a host's scalars in elementwise operators."""
    kind = operator.overloadpacket
    if kind is aten.copy_:
        return True
    if kind in INDEXING:
        values = [it for it in args[2:3] if not isinstance(it, OnDevice)]
        return isinstance(args[0], OnDevice) and not any(it.dim() for it in values)
    writes_host = operator._schema.is_mutable and not isinstance(args[0], OnDevice)
    takes_scalars = torch.Tag.pointwise in operator.tags or kind in TAKE_HOST_SCALARS
    return takes_scalars and not writes_host and not any(it.dim() for it in here)


class Operators(TorchDispatchMode):
    """Also sees those that have no argument on the device: factories, and copies to it."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if not types and not (kwargs and kwargs.get("device") == DEVICE):
            return operator(*args, **kwargs or {})
        return compute(operator, args, kwargs or {})


class Functions(TorchFunctionMode):
    """What torch does to a `meta` tensor without calling an operator."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, first = kwargs or {}, args[0] if args else None
        if generator := kwargs.get("generator"):
            there = isinstance(first, OnDevice) or kwargs.get("device") == DEVICE
            if there != getattr(generator, "on_device", False):
                raise WrongDevice(f"{function.__name__} was given another device's generator")
        elif function in FROM_DATA:
            like = first if function is Tensor.new_tensor else None
            target = kwargs.get("device", getattr(like, "device", None))
            if target and torch.device(target) == DEVICE and not isinstance(args[-1], Tensor):
                return function(*args, **kwargs | {"device": HOST}).to(DEVICE)
        elif function in (Tensor.__getitem__, Tensor.__setitem__) and isinstance(first, OnDevice):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.tensor(it) if is_array(it) else it for it in index)
            values = [torch.as_tensor(it, dtype=first.dtype) for it in args[2:]]
            return function(first, index, *values)
        elif function in COLLECTIVES and not kwargs.get("group") and is_payload(first):
            raise WrongDevice("NCCL was given a tensor on the host")
        elif function == Tensor.data.__set__ and isinstance(first, OnDevice):
            first.held = args[1].held
        return function(*args, **kwargs)


def is_array(index):
    return not isinstance(index, Tensor) and (isinstance(index, list) or getattr(index, "ndim", 0))


def is_payload(tensor):
    """Pickled objects travel as bytes and their int64 sizes, which torch itself moves to a GPU."""
    return tensor.is_cpu and tensor.dtype not in (torch.uint8, torch.int64)


class Kernels:
    """The reference operators, which like Triton's take no index or scalar from the host."""

    def __getattr__(self, name):
        def call(*args):
            places = set()
            prefetcher.map_tensors(lambda it: places.add(it.device), args)
            if len(places) > 1:
                raise WrongDevice(f"the kernel {name} was given a tensor on the host")
            return getattr(reference, name)(*args)

        return call if name in vars(kernels.Operators) else getattr(reference, name)


@contextmanager
def modes():
    """Each thread that uses the device must enter these."""
    with Functions(), Operators():
        yield


def make_batch(self, batches):
    with modes():
        return prefetcher.map_tensors(lambda it: it.to(DEVICE), next(batches, None)), None


@contextmanager
def fake_device(resident=True):
    """Put this process's worker on the device, and take the paths that ask for CUDA by name.

    Args:
        resident: Whether the graph and its features fit on the device.
    """
    run, start = InProcess.run, prefetcher.Prefetcher.__init__

    def run_there(self, work, *rest):
        run(self, lambda group, send: work(replace(group, device=DEVICE), send), *rest)

    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*to a meta parameter")  # which here does hold values
        patch.setattr(InProcess, "run", run_there)
        patch.setattr(kernels, "reference", Kernels())
        patch.setattr(prefetcher.Prefetcher, "__init__", lambda it, on, _: start(it, on, True))
        patch.setattr(prefetcher.Prefetcher, "_make", make_batch)
        for module in (device_sampler, node_inputs):
            patch.setattr(module, "fits_on_device", lambda it, *_: resident and not it.sharded)
        patch.setitem(indexes.SCANNED_DISTANCES, "meta", indexes.SCANNED_DISTANCES["cpu"])
        patch.setattr(torch, "Generator", Generator)
        patch.setattr(torch, "autocast", Autocast)
        stack.enter_context(modes())
        yield DEVICE
