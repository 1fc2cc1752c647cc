import os
import subprocess
import sys
from pathlib import Path

import hgnn_dist

SOURCE = "from hgnn_dist.jit import compiled\n{}\n@compiled\ndef {}():\n    return {}\n"


def test_cached_code_is_dropped_when_a_helper_in_another_file_changes(tmp_path):
    (tmp_path / "outer.py").write_text(SOURCE.format("from inner import g", "f", "g()"))
    code = "from outer import f; print(f(), sum(f.stats.cache_hits.values()))"
    env, printed = os.environ | {"PYTHONPATH": str(Path(hgnn_dist.__file__).parents[1])}, []
    for value in (1, 1, 22):
        if value != 1 or not printed:
            (tmp_path / "inner.py").write_text(SOURCE.format("", "g", value))
        printed.append(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env))
    assert [it.split() for it in printed] == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]
