"""A plug-in for pytest that keeps only the tests that need a GPU, for `make gpu-check`."""

import re


def needs_a_gpu(item):
    reasons = " ".join(mark.kwargs.get("reason", "") for mark in item.iter_markers("skipif"))
    device = item.callspec.params.get("device") if hasattr(item, "callspec") else None
    is_pretended = item.path.parent.name == "launch"  # where Ray is told of GPUs that are not there
    return re.search("needs (a CUDA|two GPUs)", reasons) or (device == "cuda" and not is_pretended)


def pytest_collection_modifyitems(items):
    items[:] = filter(needs_a_gpu, items)
