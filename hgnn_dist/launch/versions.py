"""The releases of Ray that this package works with. It relies on some of Ray's private names."""

from packaging.specifiers import SpecifierSet

RAY_RANGE = ">=2.60,<2.62"  # as in pyproject.toml


def ray_fault(version: str) -> str | None:
    """Return what is wrong with a cluster that has this version of Ray, or None if nothing is."""
    if SpecifierSet(RAY_RANGE).contains(version, prereleases=True):
        return None
    return f"the cluster has Ray {version}, but hgnn-dist needs ray{RAY_RANGE}"
