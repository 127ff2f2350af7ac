"""Starting the embedded Redis on a damaged log, and connecting as a user that lacks a right."""

from contextlib import contextmanager

import pytest
import redis

from runyard._runtime.addresses import LOOPBACK, free_port
from runyard._serve.redis_log import mend_logs
from runyard._serve.redis_server import open_store, private_redis
from runyard._serve.state_folder import StateFolder
from runyard_core.errors import BadInput, RunyardError
from runyard_core.settings import Settings
from tests.manual import ROOT
from tests.rig.redis_server import RedisServer
from tests.rig.tasks import SOLVE, write_sweep

RIGHTS = ["~runyard*", "&runyard*", "+@all", "-@dangerous", "+info"]


@contextmanager
def embedded(path):
    folder = StateFolder(path)
    with (
        folder.locked() as lock,
        private_redis(folder, lock, Settings(), LOOPBACK, free_port()) as url,
        redis.Redis.from_url(url) as client,
    ):
        yield client


@pytest.fixture
def log(tmp_path):
    with embedded(tmp_path) as client:
        client.set("first", "kept")
        client.set("last", "x" * 100)
    (path,) = (path for path in tmp_path.rglob("*.aof") if b"first" in path.read_bytes())
    return path


@pytest.mark.parametrize(("lost", "zeros"), [(0, 200_000), (50, 50), (115, 4096)])
def test_a_log_that_ends_in_zeros_resumes_with_its_whole_commands_and_is_kept(tmp_path, log, lost, zeros):
    whole = log.read_bytes()
    log.write_bytes(damaged := whole[: len(whole) - lost] + bytes(zeros))
    for _ in range(2):
        with embedded(tmp_path) as client:
            assert client.mget("first", "last") == [b"kept", None if lost else b"x" * 100]
    assert [copy.read_bytes() for copy in tmp_path.glob("redis/damaged-*")] == [damaged]


def test_the_gap_that_a_full_disk_leaves_is_closed_and_nothing_is_lost(tmp_path):
    binary = b"\r\n\0\0*1\r\n"
    with RedisServer(tmp_path / "redis") as server:
        server.run_out_of_disk_once()
        server.client.set("binary", binary)
        server.client.ping()
    with embedded(tmp_path) as client:
        assert client.mget("cut", "later", "binary") == [b"x" * 30_000, b"kept", binary]
    (copy,) = tmp_path.glob("redis/damaged-*")
    assert bytes(10_000) in copy.read_bytes()


def test_a_log_with_two_gaps_is_left_alone(tmp_path, log):
    log.write_bytes(damaged := log.read_bytes().replace(b"*3\r\n", bytes(9) + b"*3\r\n"))
    mend_logs(tmp_path / "redis")
    assert log.read_bytes() == damaged


def test_other_damage_is_left_alone_and_redis_is_quoted(tmp_path, log):
    log.write_bytes(damaged := log.read_bytes().replace(b"*3", b"??", 1))
    with pytest.raises(RunyardError, match=r"Bad file format.*redis-check-aof"), embedded(tmp_path):
        pass
    assert log.read_bytes() == damaged


def test_the_checksum_of_a_snapshot_may_end_in_zeros(tmp_path):
    (log := tmp_path / "appendonly.aof").write_bytes(snapshot := b"REDIS0009\xff" + bytes(8))
    mend_logs(tmp_path)
    assert (log.read_bytes(), list(tmp_path.iterdir())) == (snapshot, [log])


@pytest.mark.parametrize(
    ("rules", "missing"),
    [
        ("~* &* +@all -@dangerous", "the right +info"),
        ("~* resetchannels +@all", "the right &runyard:*"),
        ("~* resetchannels &runyard:wake +@all", "the right &runyard:*"),
        ("~other:* &* +@all", "keys in ~runyard:*"),
        ("~* &* +@all -@scripting", "the right +evalsha"),
    ],
)
def test_a_missing_right_is_named_at_the_start(tmp_path, rules, missing):
    with RedisServer(tmp_path, "--user", "app", "on", ">secret", *rules.split()) as server:
        with pytest.raises(BadInput) as refusal:
            open_store(server.url.replace("//", "//app:secret@"), "runyard")
        assert missing in str(refusal.value) and "secret" not in str(refusal.value)


def test_the_manual_lists_the_rights():
    assert any(" ".join(RIGHTS) in page.read_text() for page in ROOT.glob("docs/**/*.md"))


@pytest.mark.long
def test_the_rights_that_the_manual_lists_are_enough(runyard, tmp_path, task):
    rules = ["resetchannels", *RIGHTS]
    with RedisServer(tmp_path / "redis", "--user", "app", "on", ">secret", *rules) as server:
        url = server.url.replace("//", "//app:secret@")
        done = runyard("run", write_sweep(tmp_path, [task()], {"a": SOLVE}), RUNYARD_REDIS_URL=url)
        assert done.returncode == 0, done.stderr
        assert {entry["object"].split("|")[0] for entry in server.client.acl_log()} <= {"acl", "client"}
