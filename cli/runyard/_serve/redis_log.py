"""A power cut may lose Redis's last second of writes, and those runs are repeated.

A file system may also record a file's new size before its data, so that Redis's log ends in zeros. Redis
drops a command that is cut short, but it refuses zeros, or takes them for the end of a value. For its own
Redis, Runyard mends this at the next start: it copies the log to `redis/damaged-TIME-NAME` in its data
folder, and cuts the zeros off. It mends the gap that a full disk leaves in the same way. For other damage, or
for your own Redis or that of Compose, copy the data and run `redis-check-aof --fix`, which drops everything
after the damage.
"""

import logging
import mmap
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_LOGS = ("appendonly.aof", "appendonlydir/*.incr.aof")  # Before Redis 7, and since.
_BLOCK_BYTES = 1 << 16
# A log may hold only a snapshot. That ends in this byte and a checksum, which may end in zeros.
_END_OF_SNAPSHOT, _CHECKSUM_BYTES = b"\xff", 8
_COMMAND, _ARGUMENT, _ZEROS = (re.compile(each) for each in (rb"\*(\d+)\r\n", rb"\$(\d+)\r\n", rb"\0+"))

log = logging.getLogger(__name__)  # Where logs are not set up, structlog would write to a command's stdout.


def mend_logs(data: Path) -> None:
    """Remove stray zeros from each log in Redis's data folder, after copying the log as it was."""
    for path in [path for pattern in _LOGS for path in data.glob(pattern)]:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            end = _end_of_data(file, size)
            gap = _only_gap(file, end)
        if end == size and not gap:
            continue
        copy = data / f"damaged-{time.strftime('%Y%m%dT%H%M%S')}-{path.name}"
        content = path.read_bytes()
        _write(copy, content)
        _write(mended := data / "mended.aof", content[: gap.start] + content[gap.stop : end])
        mended.replace(path)
        zeros = size - end + len(gap)
        log.warning("Redis's log held %d stray zeros, which are removed; a copy is in %s", zeros, copy)


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _only_gap(file: BinaryIO, end: int) -> range:
    """A second gap has replaced commands, so a log with two is left for Redis to refuse."""
    if not end:
        return range(0)
    with mmap.mmap(file.fileno(), end, access=mmap.ACCESS_READ) as content:
        may_have_gaps = content[0] == 0 or content.find(b"\r\n\0") >= 0  # Reading each command is slow.
        gaps = list(_gaps(content)) if may_have_gaps else []
    return gaps[0] if len(gaps) == 1 else range(0)


def _gaps(content: mmap.mmap) -> Iterator[range]:
    """Yield each stretch of zeros between two commands. Zeros within a command's arguments are data."""
    position = 0
    while True:
        if zeros := _ZEROS.match(content, position):
            position = zeros.end()
            yield range(*zeros.span())
        if not (command := _COMMAND.match(content, position)):
            return
        position = command.end()
        for _ in range(int(command[1])):
            if not (argument := _ARGUMENT.match(content, position)):
                return
            position = argument.end() + int(argument[1]) + len(b"\r\n")


def _end_of_data(file: BinaryIO, size: int) -> int:
    file.seek(max(0, size - _CHECKSUM_BYTES - 1))
    if file.read(1) == _END_OF_SNAPSHOT:
        return size
    for end in range(size, 0, -_BLOCK_BYTES):
        start = file.seek(max(0, end - _BLOCK_BYTES))
        if data := file.read(end - start).rstrip(b"\0"):
            return start + len(data)
    return 0
