import os
import shutil
import subprocess
import sys
from pathlib import Path
from resource import RLIMIT_FSIZE, setrlimit

import numpy as np
import pytest

from gafcast import InputError
from gafcast.models.runtime import compiled
from gafcast.models.runtime.windows import copy

LOOP = """
from gafcast.models.runtime.compiled import compiled
from gafcast.models.between import FACTOR

@compiled
def scaled(value):
    return value * FACTOR

print(scaled(2.0), sum(scaled.stats.cache_hits.values()))
"""


@pytest.fixture
def run_with(tmp_path):
    models, caches = tmp_path / "gafcast/models", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(compiled.__file__).parent, models / "runtime", ignore=caches)
    (models.parent / "__init__.py").write_text("InputError = ValueError")
    (models / "between.py").write_text(
        "from gafcast.models import constant\nFACTOR = constant.FACTOR"
    )
    (tmp_path / "loop.py").write_text(LOOP)

    def run(factor, **options):
        (models / "constant.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "loop.py"]
        options |= {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
        return subprocess.check_output(command, text=True, **options).split()

    return run


def test_a_loop_is_cached_until_a_file_that_it_draws_on_changes(run_with):
    assert run_with(3) == ["6.0", "0"]
    assert run_with(3) == ["6.0", "1"]
    assert run_with(4) == ["8.0", "0"]


def test_a_save_that_is_cut_short_does_not_bring_back_the_older_code(run_with):
    def room_for_the_index_alone():
        setrlimit(RLIMIT_FSIZE, (3000, 3000))

    run_with(3)
    with pytest.raises(subprocess.CalledProcessError):
        run_with(4, preexec_fn=room_for_the_index_alone)
    assert run_with(4) == ["8.0", "0"]


def test_with_no_folder_for_the_cache_the_error_names_the_remedy(monkeypatch):
    def read_only(_):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", read_only)
    with pytest.raises(InputError, match="NUMBA_CACHE_DIR"):
        compiled.compiled(lambda: None)


def test_a_subroutine_called_from_python_runs_as_python():
    compiled.compiled(lambda source, target: copy(source, target))(np.ones(2), np.zeros(2))
    copy(np.ones(2), target := np.zeros(2))
    assert target.tolist() == [1, 1]
