import resource
import shutil
import subprocess
from contextlib import suppress

import pytest
import redis

from runyard._runtime.addresses import free_port
from tests.rig.waiting import until


class RedisServer:
    """With its log on, so that it can be killed and started again."""

    def __init__(self, folder, *options):
        self.folder, self.options, self.port = folder, options, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True)
        folder.mkdir(parents=True, exist_ok=True)

    def start(self):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        assert program, "the tests need redis-server or valkey-server; run: make test"
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--appendonly", "yes", "--save", ""]
        command = [program, *settings, "--logfile", "redis.log", *self.options]
        # Python ignores SIGXFSZ. If Redis does too, a limit on its files' size acts like a full disk.
        self.process = subprocess.Popen(command, cwd=self.folder, restore_signals=False)
        until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def persistence(self, field):
        return self.client.info("persistence")[field]

    def finished_rewrites(self):
        info = self.client.info("persistence")
        return info["aof_rewrites"] - info["aof_rewrite_in_progress"]

    def run_out_of_disk_once(self):
        """The key `cut` is written only in part at first, and `later` once there is room again."""
        self.client.bgrewriteaof()  # Only a log that a rewrite has opened gets a gap.
        until(self.finished_rewrites)
        limits = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (20_000, limits[1]))
        self.client.set("cut", "x" * 30_000)
        with pytest.raises(redis.ResponseError, match="MISCONF"):
            self.client.set("refused", "")
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, limits)
        until(lambda: self.persistence("aof_last_write_status") == "ok")
        self.client.set("later", "kept")

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "redis.log").read_text()[-2000:]
        with suppress(redis.ConnectionError):
            return self.client.dbsize() >= 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()
