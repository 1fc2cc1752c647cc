import os
import re
import subprocess
import sys
from pathlib import Path

from tests.samples import slow

ROOT = Path(__file__).parents[1]


def test_every_benchmark_still_imports():
    files = sorted((ROOT / "benchmarks").rglob("[!_]*.py"))
    names = [
        ".".join(file.relative_to(ROOT / "benchmarks").with_suffix("").parts) for file in files
    ]
    assert len(names) > 20
    subprocess.run(
        [sys.executable, "-c", f"import {', '.join(names)}"], cwd=ROOT / "benchmarks", check=True
    )


@slow
def test_a_quick_run_compares_with_every_peer_and_judges_by_its_own_figures():
    words = [sys.executable, "-X", "importtime", ROOT / "benchmarks" / "bench.py", "--quick"]
    environment = {**os.environ, "HGNN_DIST_DATA": "", "PYTHONPATH": str(ROOT)}
    done = subprocess.run([*words, "--device=cpu"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert re.search(r"\| +torch$", done.stderr, re.M)
    assert not re.search(r"\| +ray$", done.stderr, re.M)

    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", done.stdout, re.M | re.S))
    assert [name for name, text in sections.items() if "| --- |" not in text] == ["workers"]
    for model in ("hgnn-dist", "DGL GAT", "DGL SAGE", "PyG GAT", "geoopt HGCN", "No aggregation"):
        assert f"| {model} |" in sections["grid"]
        f1 = re.search(rf"^\| {model} \|.* ([\d.]+) \|$", sections["standard"], re.M)[1]
        assert float(f1) > 0.5

    verdicts = re.findall(r"at (most|least) ([\d.]+)\. Measured ([\d.]+): (\w+)", done.stdout)
    assert len(verdicts) == 11
    for side, bound, measured, verdict in verdicts:
        if float(bound) != float(measured):  # rounding hides the side
            met = (float(measured) < float(bound)) == (side == "most")
            assert verdict == ("met" if met else "MISSED")
