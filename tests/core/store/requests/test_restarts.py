import secrets
import shutil

from runyard_collector.status import status_of
from runyard_core.store import Store
from runyard_core.store.requests import Amounts, Request
from tests.rig.redis_server import RedisServer
from tests.rig.state import Requests, Yard


def _reserve_one(store, attempt, subscription="s"):
    request = Request(secrets.token_hex(4), attempt, subscription, "m")
    return Requests(store).reserve(request, most=Amounts(), least=Amounts(), tokens=0, nanos=0, waited_s=0)


def test_after_redis_lost_its_last_writes_rates_wait_out_a_window(tmp_path):
    with RedisServer(tmp_path / "redis", "--appendfsync", "always") as server, Store(server.url) as store:
        store.open()
        yard = Yard(store)
        yard.subscribe(rpm=5)
        yard.subscribe("unlimited")
        sweep = yard.submit(pool=["s"])
        yard.announce()
        attempt = yard.start()
        shutil.copytree(server.folder, tmp_path / "on-disk")
        assert [_reserve_one(store, attempt).answer for _ in range(5)] == ["granted"] * 5
        server.kill()
        server.folder = tmp_path / "on-disk"
        server.start()
        assert 55_000 < _reserve_one(store, attempt).wait_ms <= 61_000
        assert "Redis restarted" in status_of(store, sweep).reason
        assert _reserve_one(store, attempt, "unlimited").answer == "granted"
        server.client.hincrby("runyard:meta", "forgotten_until_ms", -61_000)
        assert _reserve_one(store, attempt).answer == "granted"


def test_a_restart_after_the_workers_have_left_costs_no_wait(tmp_path):
    with RedisServer(tmp_path, "--appendfsync", "always") as server, Store(server.url) as store:
        store.open()
        yard = Yard(store)
        yard.subscribe(rpm=5)
        yard.submit(pool=["s"])
        yard.announce()
        store.workers.leave("w")
        server.kill()
        server.start()
        store.open()
        yard.announce()
        assert _reserve_one(store, yard.start()).answer == "granted"
