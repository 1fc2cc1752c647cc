"""The import rules that docs/architecture.md states."""

import ast
from pathlib import Path

import hgnn_dist

LAYERS = [
    "cli",
    "api",
    "sweeping",
    "cluster",
    "answers",
    "training",
    "plots",
    "tasks",
    "matching",
    "models",
    "graph",
    "kernels",
    "geometry",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
ONLY_IN = {"ray": "cluster", "dgl": "graph"}


def test_each_part_imports_only_from_those_below_it():
    root = Path(hgnn_dist.__file__).parent
    checked = 0
    for path in set(root.rglob("*.py")) - {root / "__init__.py", root / "__main__.py"}:
        part = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    package, other, *_ = [*(prefix + alias.name).split("."), ""]
                    assert ONLY_IN.get(package, part) == part, path
                    if package == "hgnn_dist" and other in LEVEL and other != part:
                        assert LEVEL[other] > LEVEL.get(part, len(LAYERS)), path
                        checked += 1
    assert checked > 20


def test_the_public_names():
    errors = "HgnnError InputError TrainingError"
    parts = "HGCNConv Hyperboloid HyperboloidParameter PoincareBall RiemannianAdam"
    functions = "embed evaluate inspect match partition plot predict predict_to submit sweep train"
    assert hgnn_dist.__all__ == sorted(f"{errors} {parts} {functions}".split())
    assert all(callable(getattr(hgnn_dist, name)) for name in hgnn_dist.__all__)
