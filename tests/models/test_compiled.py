import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from gafcast.models import compiled
from gafcast.models.tape import copy

LOOP = """
from models.compiled import compiled
from models.constant import FACTOR

@compiled
def scaled(value):
    return value * FACTOR

print(scaled(2.0), sum(scaled.stats.cache_hits.values()))
"""


def test_a_loop_is_cached_until_a_file_that_it_draws_on_changes(tmp_path):
    (models := tmp_path / "models").mkdir()
    shutil.copy(Path(compiled.__file__), models)
    (tmp_path / "loop.py").write_text(LOOP)

    def run_with(factor):
        (models / "constant.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "loop.py"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert run_with(3) == ["6.0", "0"]
    assert run_with(3) == ["6.0", "1"]
    assert run_with(4) == ["8.0", "0"]


def test_a_subroutine_called_from_python_runs_as_python():
    compiled.compiled(lambda source, target: copy(source, target))(np.ones(2), np.zeros(2))
    copy(np.ones(2), target := np.zeros(2))
    assert target.tolist() == [1, 1]
