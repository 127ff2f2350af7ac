"""Free disk space, wherever a worker writes."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

FULL_MB = 4
"""With less than this, writes are taken to have failed."""


def short_of_disk(folders: Iterable[Path], floor_mb: int) -> str | None:
    """Folders that this process cannot see, such as a remote engine's, are passed over."""
    for folder in (*folders, Path(tempfile.gettempdir())):
        try:
            if shutil.disk_usage(folder).free >> 20 < floor_mb:
                return f"the disk of {folder} has less than {floor_mb} MB free"
        except OSError:
            continue
    return None
