from structlog.testing import capture_logs

from runyard_core.store import Store
from runyard_scheduler import log_repair
from runyard_scheduler.scheduler import Scheduler
from tests.rig.redis_server import RedisServer
from tests.rig.waiting import until


def test_redis_restarts_whole_after_its_disk_was_full(tmp_path, monkeypatch):
    monkeypatch.setattr(log_repair, "_CHECK_EVERY_S", 0)
    with RedisServer(tmp_path) as server, Store(server.url) as store:
        store.open()
        scheduler = Scheduler(store)
        scheduler.step()
        assert server.persistence("aof_rewrites") == 0
        server.run_out_of_disk_once()
        scheduler.step()
        until(lambda: server.finished_rewrites() == 2)
        scheduler.step()
        assert server.persistence("aof_rewrites") == 2
        server.kill()
        server.start()
        assert server.client.mget("cut", "later") == ["x" * 30_000, "kept"]


def test_without_the_right_to_rewrite_the_operator_is_told_once(tmp_path, monkeypatch):
    monkeypatch.setattr(log_repair, "_CHECK_EVERY_S", 0)
    with RedisServer(tmp_path) as server, Store(server.url) as store, capture_logs() as logs:
        server.run_out_of_disk_once()
        server.client.execute_command("ACL SETUSER", "default", "-bgrewriteaof")
        repair = log_repair.LogRepair(store.append_log)
        repair.step()
        repair.step()
    assert ["run BGREWRITEAOF" in entry["event"] for entry in logs] == [True]
