"""A plug-in for pytest that keeps only the tests that need a GPU, for `make gpu-check`."""

import re


def needs_a_gpu(item):
    reasons = " ".join(mark.kwargs.get("reason", "") for mark in item.iter_markers("skipif"))
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return re.search("CUDA|GPU", reasons) or any(it == "cuda" for it in values if type(it) is str)


def pytest_collection_modifyitems(items):
    items[:] = filter(needs_a_gpu, items)
