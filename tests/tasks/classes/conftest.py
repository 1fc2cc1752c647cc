import functools

import pytest

from tests.samples import train
from tests.tasks.classes.graphs import QUICK, write


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """`trained(kind)` gives a run folder, its metrics, and its graph's edges and labels."""

    @functools.cache
    def run(kind):
        folder = tmp_path_factory.mktemp(kind)
        graph, labels = write(folder / "g", kind)
        metrics = train(folder / "run", QUICK | {"data.path": folder / "g"})
        return folder / "run", metrics, graph, labels

    return run
