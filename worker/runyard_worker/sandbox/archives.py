"""The tar archives that carry files into and out of a sandbox."""

import io
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from runyard_core.retry import Unmeasured
from runyard_core.tasks import bundle
from runyard_core.tasks.harbor import unix_script
from runyard_worker.sandbox import Sandbox


class Delivery:
    """Files for one `Sandbox.put`. Paths are absolute, in the sandbox."""

    def __init__(self, archive: tarfile.TarFile) -> None:
        self._archive = archive

    def folder(self, path: str, mode: int = 0o755) -> None:
        entry = self._entry(path, mode)
        entry.type = tarfile.DIRTYPE
        self._archive.addfile(entry)

    def file(self, path: str, content: bytes, mode: int = 0o644) -> None:
        entry = self._entry(path, mode)
        entry.size = len(content)
        self._archive.addfile(entry, io.BytesIO(content))

    def tree(self, path: str, source: Path) -> None:
        bundle.pack(source, self._archive, under=path.strip("/"))

    def archive(self, path: str, source: IO[bytes]) -> None:
        """The entries of another tar, as they are, under `path`."""
        with tarfile.open(fileobj=source, mode="r|*") as archive:
            for entry in archive:
                content = archive.extractfile(entry) if entry.isfile() else None
                entry.pax_headers = {
                    k: v for k, v in entry.pax_headers.items() if k not in ("path", "linkpath")
                }
                entry.name = f"{path}/{entry.name}".strip("/")
                if entry.islnk():
                    entry.linkname = f"{path}/{entry.linkname}".strip("/")
                self._archive.addfile(entry, content)

    def scripts(self, path: str, source: Path) -> None:
        """A tree whose shell scripts run, even if saved on Windows or without the run bit."""
        self.folder(path)
        self.tree(path, source)
        for script in source.rglob("*.sh"):
            if script.is_file():
                self.file(f"{path}/{script.relative_to(source)}", unix_script(script.read_bytes()), 0o755)

    @staticmethod
    def _entry(path: str, mode: int) -> tarfile.TarInfo:
        entry = tarfile.TarInfo(path.strip("/"))
        entry.mode, entry.mtime = mode, int(time.time())
        return entry


def as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """A filter that gives the same archive whoever runs the worker, and whatever their umask."""
    entry.uid, entry.gid, entry.mode = 0, 0, 0o755 if entry.mode & 0o100 else 0o644
    return entry


@contextmanager
def deliver(sandbox: Sandbox, replacing: Sequence[str] = ()) -> Iterator[Delivery]:
    with tempfile.SpooledTemporaryFile(1 << 20) as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            yield Delivery(archive)
        file.seek(0)
        sandbox.put(file, replacing)


def entries(sandbox: Sandbox, path: str) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]:
    """All under `path`: each entry's relative name, and a regular file's content, to be read at once."""
    with sandbox.get(path) as stream:
        if stream is None:
            return
        try:
            with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as archive:
                while entry := archive.next():
                    archive.members.clear()  # type: ignore[attr-defined]  # It would keep every entry.
                    parts = PurePosixPath(entry.name).parts[1:]
                    if ".." not in parts:
                        yield "/".join(parts), entry, archive.extractfile(entry) if entry.isfile() else None
        except tarfile.TarError as error:
            raise Unmeasured("sandbox", f"{path} could not be read from the sandbox: {error}") from error
