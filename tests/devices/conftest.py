from contextlib import contextmanager

import pytest
import torch

from hgnn_dist.links import fitting
from hgnn_dist.sampling import resident as residence
from tests.devices.fake import fake_device

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(params=["fake", pytest.param("cuda", marks=NO_GPU)])
def device(request, monkeypatch):
    """`with device() as keys:` puts the calls that are given those keys on the fake or a GPU."""

    monkeypatch.setattr(fitting, "STEPS", (3, 3))  # the re-ranker is fitted on the host

    @contextmanager
    def use(resident=True):
        if request.param == "cuda":
            monkeypatch.setattr(residence, "MAX_MEMORY_SHARE", resident / 3)
            yield {"cluster.device": "cuda"}
        else:
            with fake_device(resident):
                yield {"cluster.device": "cpu"}

    return use
