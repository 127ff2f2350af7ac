"""Instructions and scripts, as people save them."""

import re
import shlex
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from runyard_core.tasks.model import Files

_CANARY = re.compile(rb"(?:[ \t]*(?:#[^\n]*canary[^\n]*|<!--[^\n]*canary[^\n]*-->\s*?)(?:\n|\Z))+", re.I)
_MOST_READ = 1000


def without_canary(instruction: bytes) -> bytes:
    """Byte for byte, less the lines that mark it for training corpora."""
    text = instruction.removeprefix(BOM_UTF8)
    if canary := _CANARY.match(text):
        return re.sub(rb"\A(?:[ \t\r]*\n)+", b"", text[canary.end() :])
    return text


def unix_script(script: bytes) -> bytes:
    """A script or patch as it would be had it not been saved on Windows."""
    script = script.removeprefix(BOM_UTF8)
    return script.replace(b"\r\n", b"\n") if script.split(b"\n", 1)[0].endswith(b"\r") else script


def applying(patch: str) -> str:
    """A command that applies a patch in the sandbox, also to files that were saved on Windows."""
    file = shlex.quote(patch)
    ways = [
        f"[ ! -s {file} ]",
        f"git apply {file}",
        f"git apply --ignore-whitespace {file}",
        f"(command -v patch >/dev/null && patch --batch --forward -p1 < {file})",
        "exit 1",
    ]
    return f"({' || '.join(ways)})"


def read_patch(file: Path) -> bytes:
    return unix_script(file.read_bytes())


def programs_of(files: Files, folder: Path) -> list[Path]:
    source = folder / files.source
    if source.is_file():
        return [source] if files.programs else []
    return sorted({path for pattern in files.programs for path in source.glob(pattern) if path.is_file()})


def saved_on_windows(delivered: list[Files], folder: Path) -> Iterator[str]:
    paths = dict.fromkeys(path for files in delivered for path in programs_of(files, folder))
    for path in islice(paths, _MOST_READ):
        if unix_script(script := path.read_bytes()) != script:
            yield str(path.relative_to(folder))
