import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = "analyzer", "daemon", "models"


def test_a_wheel_built_from_the_sdist_holds_every_module_and_asset(tmp_path):
    source, caches = tmp_path / "source", shutil.ignore_patterns("__pycache__", "*.egg-info")
    for folder in (".src", *FOLDERS):
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=caches)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    expected = {"gafcast/__init__.py", "gafcast/py.typed"} | {
        f"gafcast/{path.relative_to(source).as_posix()}"
        for folder in FOLDERS
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True)
    (wheel,) = (source / "dist").glob("*.whl")
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name
    } == expected
