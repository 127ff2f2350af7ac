"""What a session changed in its working folder, found by comparing it with how it began.

The files are read through the sandbox's back end, so this needs no git or other program in the image.
"""

import difflib
import hashlib
import io
import os
import posixpath
import re
import tarfile
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from runyard_worker.sandbox import Sandbox
from runyard_worker.sandbox.archives import entries

MAX_READ_BYTES = 4 << 30
MAX_FILES = 300_000
MAX_SAVED_BYTES = 256 << 20
MAX_TEXT_BYTES = 256 << 10
MAX_DIFF_BYTES = 8 << 20
_MAX_SCATTERED_PATHS = 100

_LITTER = re.compile(r"(^|/)(__pycache__|\.pytest_cache)(/|$)")
_OURS = ("/logs", "/runyard", "/solution", "/tests", "/tmp", "/run")
_TEST_CONFIGURATION = re.compile(r"(^|/)(conftest\.py|pytest\.ini|(site|user)customize\.py|[^/]*\.pth)$")
_TEST = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*[._](test|spec)\.\w+$)")


@dataclass
class Changes:
    added: list[str] = field(default_factory=list)
    modified: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    truncated: bool = False

    def __bool__(self) -> bool:
        return bool(self.added or self.modified or self.deleted or self.truncated)

    @property
    def touch_tests(self) -> bool:
        """New tests are good practice; changed ones, and any test configuration, deserve a look."""
        return any(map(_TEST.search, self.modified + self.deleted)) or any(
            map(_TEST_CONFIGURATION.search, self.added + self.modified + self.deleted)
        )


@dataclass(frozen=True)
class _File:
    name: str
    entry: tarfile.TarInfo
    fingerprint: bytes
    content: IO[bytes]

    def text(self) -> bytes | None:
        if not self.entry.isfile() or self.entry.size > MAX_TEXT_BYTES or self.name.startswith(".git/"):
            return None
        self.content.seek(0)
        return None if b"\0" in (data := self.content.read()) else data


class _TooMuch(Exception):
    pass


class Baseline:
    """A working folder before any session. All attempts at a task on one image can share it."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._fingerprints: dict[str, bytes] = {}
        self._texts: dict[str, tuple[int, int]] = {}
        self._store = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._store.close)
        self._whole = True
        try:
            for file in _files(sandbox):
                self._fingerprints[file.name] = file.fingerprint
                if (text := file.text()) is not None:
                    self._texts[file.name] = (self._store.tell(), self._store.write(text))
        except _TooMuch:
            self._whole = False
        self._store.flush()

    def differs(self, sandbox: Sandbox) -> bool:
        try:
            return {file.name: file.fingerprint for file in _files(sandbox)} != self._fingerprints
        except _TooMuch:
            return True

    def compare(self, sandbox: Sandbox, artifacts: Path) -> Changes:
        """Writes `changes.diff` and `changes.tar.gz`, if anything changed."""
        changes, unseen, room = Changes(truncated=not self._whole), set(self._fingerprints), MAX_SAVED_BYTES
        diff_file, archive_file = artifacts / "changes.diff", artifacts / "changes.tar.gz"
        with diff_file.open("wb") as diff, tarfile.open(archive_file, "w:gz", compresslevel=1) as archive:
            try:
                for file in _files(sandbox):
                    unseen.discard(file.name)
                    if (before := self._fingerprints.get(file.name)) == file.fingerprint:
                        continue
                    (changes.modified if before else changes.added).append(file.name)
                    if not file.entry.isdir():
                        self._describe(diff, file.name, file)
                    if file.entry.size > room:
                        changes.truncated = True
                        continue
                    if file.entry.islnk():
                        file.entry.linkname = file.entry.linkname.partition("/")[2]
                    room -= file.entry.size
                    file.content.seek(0)
                    file.entry.name, file.entry.pax_headers = file.name, {}  # They may hold its old name.
                    archive.addfile(file.entry, file.content)
                changes.deleted = sorted(unseen)
            except _TooMuch:
                changes.truncated = True
            for name in changes.deleted:
                if name in self._texts:
                    self._describe(diff, name, None)
        if not changes:
            diff_file.unlink()
            archive_file.unlink()
        return changes

    def _describe(self, diff: IO[bytes], name: str, file: _File | None) -> None:
        if name.startswith(".git/") or diff.tell() > MAX_DIFF_BYTES:
            return
        existed, path = name in self._fingerprints, os.fsencode(name)
        old = self._text(name) if existed else b""
        new = file.text() if file else b""
        names = (b"a/" + path if existed else b"/dev/null", b"b/" + path if file else b"/dev/null")
        if old is None or new is None:
            diff.write(b"Binary files %s and %s differ\n" % names)
            return
        lines = [io.BytesIO(text).readlines() for text in (old, new)]
        for line in difflib.diff_bytes(difflib.unified_diff, lines[0], lines[1], *names):
            diff.write(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")

    def _text(self, name: str) -> bytes | None:
        if name not in self._texts:
            return None
        offset, size = self._texts[name]
        return os.pread(self._store.fileno(), size, offset)


def fingerprint_of(sandbox: Sandbox, paths: list[str]) -> object:
    """Equal for the same content of these paths, which may be relative to the working folder."""
    found = (
        (f"{path}/{name}", entry, content)
        for path in paths
        for name, entry, content in entries(
            sandbox, posixpath.normpath(posixpath.join(sandbox.workdir, path))
        )
    )
    try:
        return [(file.name, file.fingerprint) for file in _read(found)]
    except _TooMuch:
        return object()


def written_elsewhere(sandbox: Sandbox) -> set[str]:
    """What differs from the image outside the working folder."""
    return {
        path
        for path in sandbox.written_paths()
        if not (Path(path).is_relative_to(sandbox.workdir) or _LITTER.search(path) or path == "/tmp")
    }


def _files(sandbox: Sandbox) -> Iterator[_File]:
    return _read(_entries(sandbox))


def _read(found: Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]) -> Iterator[_File]:
    size = 0
    for count, (name, entry, content) in enumerate(found):
        size += entry.size
        if size > MAX_READ_BYTES or count > MAX_FILES:
            raise _TooMuch
        if not name or _LITTER.search(name):
            continue
        digest = hashlib.sha256(
            repr((entry.type, entry.mode & 0o100, entry.linkname)).encode(errors="replace")
        )
        with tempfile.SpooledTemporaryFile(1 << 20) as copy:
            while content and (chunk := content.read(1 << 18)):
                digest.update(chunk)
                if entry.size <= MAX_SAVED_BYTES:
                    copy.write(chunk)
            yield _File(name, entry, digest.digest()[:16], copy)


def _entries(sandbox: Sandbox) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]:
    if sandbox.workdir != "/":
        yield from entries(sandbox, sandbox.workdir.rstrip("/"))
        return
    # The whole file system is too much to read, so here a changed file of the image shows as added.
    paths = [path for path in sandbox.written_paths() if not any(Path(path).is_relative_to(o) for o in _OURS)]
    for path in paths[:_MAX_SCATTERED_PATHS]:
        for name, entry, content in entries(sandbox, path):
            yield f"{path}/{name}".strip("/"), entry, content
    if len(paths) > _MAX_SCATTERED_PATHS:
        raise _TooMuch
