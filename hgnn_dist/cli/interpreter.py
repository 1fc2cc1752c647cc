"""The check that this Python is supported. The Makefile runs it as a script, on any Python 3.6+."""

import sys

OLDEST, NEWEST = (3, 10), (3, 12)


def require_supported() -> None:
    if not OLDEST <= sys.version_info[:2] <= NEWEST:
        print(
            f"hgnn-dist needs Python {OLDEST[0]}.{OLDEST[1]} to {NEWEST[0]}.{NEWEST[1]}, but this "
            f"is {sys.version.split()[0]}. (DGL has no builds for later ones.) Install one, for "
            "example with `uv python install 3.11` or `pyenv install 3.11`, then run "
            "`make run PYTHON=python3.11`.",
            file=sys.stderr,
        )
        sys.exit(2)


if __name__ == "__main__":
    require_supported()
