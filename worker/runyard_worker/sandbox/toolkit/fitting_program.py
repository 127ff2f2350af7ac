"""Makes a toolkit of unpacked wheels. It runs in a sandbox, on the Python that it copies.

It says which wheels fit, waits for a line that tells it that they are in `packages`, and ends if
its input does, so that it does not outlive a killed worker. It reads packages but imports none.

    packages/    the wheels, with their programs in packages/bin
    bin/python   starts the interpreter below, on its own loader and libraries
    runtime/     the interpreter
    whole        written last
"""

from __future__ import annotations

import compileall
import os
import platform
import py_compile
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

TARGET = "runyard-target:"
DONE = "runyard-done:"
WHOLE = "whole"

# manylinux lets a wheel take these from the system without bundling them.
SYSTEM_LIBRARIES = (
    *("libanl.so.1", "libatomic.so.1", "libdl.so.2", "libgcc_s.so.1", "libm.so.6", "libmvec.so.1"),
    *("libnsl.so.1", "libpthread.so.0", "libresolv.so.2", "librt.so.1", "libstdc++.so.6"),
    *("libutil.so.1", "libz.so.1"),
)
NEWEST_MANYLINUX = 40
UNWANTED = ("site-packages", "dist-packages", "test", "config-*", "__pycache__", "sitecustomize.py")

# All by arguments, since a variable would reach the commands that the agent runs.
LAUNCHER = """#!/bin/sh
exec {loader} --inhibit-cache --library-path {libraries} {python} -I -X utf8 "$@"
"""
START_UP = """import os, site, sys
sys.executable = {launcher!r}
site.addsitedir({packages!r})
# In the C locale Python exports LC_CTYPE, which the agent's commands would inherit.
with open("/proc/self/environ", "rb") as given:
    if b"\\0LC_CTYPE=" not in b"\\0" + given.read():
        os.environ.pop("LC_CTYPE", None)
"""
SCRIPT = """#!{launcher}
import sys
from importlib.metadata import EntryPoint
if __name__ == "__main__":
    sys.exit(EntryPoint("", {value!r}, "").load()())
"""


def describe_target() -> str:
    library, version = platform.libc_ver()
    tag = "unknown-linux-musl"
    if library == "glibc":
        minor = min(int(version.split(".")[1]), NEWEST_MANYLINUX)
        # uv names only some of the older ones.
        tag = f"manylinux_2_{minor if minor >= 31 else 28 if minor >= 28 else 17}"
    return f"{'.'.join(map(str, sys.version_info[:3]))} {platform.machine()}-{tag}"


def bring_python(toolkit: Path) -> None:
    runtime, launcher, packages = toolkit / "runtime", toolkit / "bin/python", toolkit / "packages"
    source = Path(sysconfig.get_path("stdlib"))
    python, standard = runtime / "bin/python3", runtime / source.parent.name / source.name
    shutil.copytree(source, standard, ignore=shutil.ignore_patterns(*UNWANTED), ignore_dangling_symlinks=True)
    python.parent.mkdir()
    shutil.copy(sys.executable, python)
    libraries = runtime / "libraries"
    loader = bring_libraries([Path(sys.executable), *source.glob("lib-dynload/*.so")], libraries)

    write_program(launcher, LAUNCHER.format(loader=loader, libraries=libraries, python=python))
    (standard / "sitecustomize.py").write_text(
        START_UP.format(launcher=str(launcher), packages=str(packages))
    )
    # As unpacked, they name the worker's interpreter.
    for distribution in distributions(path=[str(packages)]):
        for entry in distribution.entry_points:
            if entry.group == "console_scripts" and re.fullmatch(r"\w[\w.+-]*", entry.name):
                write_program(
                    packages / "bin" / entry.name, SCRIPT.format(launcher=launcher, value=entry.value)
                )
    # Nothing can be cached in a read-only mount. Files that do not compile are templates, as a rule.
    for folder in (standard, packages):
        compileall.compile_dir(
            folder,
            quiet=2,
            workers=min(4, os.cpu_count() or 1),
            invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
        )


def bring_libraries(programs: list[Path], folder: Path) -> Path:
    """Copies what the programs are linked with, and returns the copy of their loader."""
    linked = linked_with(programs)
    libc = next(path for path in linked if path.name.startswith(("libc.", "ld-musl")))
    system = [libc.parent / name for name in SYSTEM_LIBRARIES if (libc.parent / name).exists()]
    folder.mkdir()
    for library in {*linked, *system, *linked_with(system)}:
        shutil.copy(library, folder / library.name)
    return next(folder.glob("ld*.so*"))


def linked_with(files: list[Path]) -> set[Path]:
    listings = (subprocess.run(["ldd", file], capture_output=True, text=True, check=False) for file in files)
    return {Path(path) for listing in listings for path in re.findall(r"(/\S+) \(0x", listing.stdout)}


def write_program(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def main() -> None:
    toolkit, wants_python = Path(sys.argv[1]), bool(sys.argv[2])
    os.umask(0o022)
    print(TARGET, describe_target())
    if not sys.stdin.readline():
        sys.exit(1)
    if wants_python:
        bring_python(toolkit)
    (toolkit / WHOLE).touch()
    print(DONE)


if __name__ == "__main__":
    main()
