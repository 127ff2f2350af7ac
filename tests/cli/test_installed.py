import subprocess
import sys
import zipfile
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
PARTS = ("api", "cli", "collector", "core", "scheduler", "worker")


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    build = [find_uv_bin(), "build", "--wheel", "--quiet", "--python", sys.executable, "--out-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    files = [
        file
        for part in PARTS
        for file in (ROOT / part).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    ]
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {Path(*file.relative_to(ROOT).parts[1:]).as_posix() for file in files}
