import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def dataset():
    """Look a public data set up under HGNN_DIST_DATA, and skip the test if it is absent."""

    def find(name):
        root = os.environ.get("HGNN_DIST_DATA")
        found = [*Path(root).glob(name), *Path(root).glob(f"*/{name}")] if root else []
        if not found:
            pytest.skip(f"the {name} data set is not under HGNN_DIST_DATA")
        return found[0]

    return find
