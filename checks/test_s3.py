"""A server that keeps its blobs on a real S3 server."""

import io
import random
import secrets
import tarfile
from contextlib import ExitStack

import pytest

from checks.s3_server import BUCKET, S3Server
from runyard_core.errors import NotFound
from tests.fleet.reading import reason_to_rest
from tests.rig.cluster import Cluster
from tests.rig.tasks import SOLVE, write_task
from tests.rig.waiting import until

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def serve(s3, tmp_path):
    def start(prefix, bucket=BUCKET, **env):
        env = s3.env | {"RUNYARD_BLOBS_URL": f"s3://{bucket}/{prefix}", "RUNYARD_SANDBOX": "bubblewrap"} | env
        return stack.enter_context(Cluster(tmp_path / secrets.token_hex(2), **env))

    with ExitStack() as stack:
        yield start


def test_large_blobs_travel_whole_through_a_run_an_export_and_an_import(s3, serve, tmp_path):
    large = random.Random(1).randbytes(20 << 20)
    task = write_task(tmp_path / "task", files={"environment/large": large})
    cluster = serve("one/deep")
    cluster.worker()
    rows = cluster.run(task, {"right": f"{SOLVE}; cp large /logs/artifacts", "wrong": "echo no > answer"})
    assert {arm: row.outcome for arm, row in rows.items()} == {"right": "pass", "wrong": "fail"}
    run = rows["right"].run_id
    assert cluster.client.artifact(run, "logs/artifacts/large") == large
    assert "+no" in cluster.artifact(rows["wrong"], "changes.diff")
    sweep = run.partition(".")[0]
    blobs = [
        f"sweeps/{sweep}/1.tar.gz",
        f"sweeps/{sweep}/2.tar.gz",
        f"tasks/{rows['right'].task_digest[7:]}.tar.gz",
    ]
    stored = s3.sizes("one")
    assert sorted(stored) == [f"one/deep/{blob}" for blob in blobs]
    assert sum(size > len(large) for size in stored.values()) == 2
    assert not (cluster.folder / "data" / "blobs").exists()

    cluster.client.export(sweep, tmp_path / "export.tar.gz")
    with tarfile.open(tmp_path / "export.tar.gz") as export:
        assert {"artifacts/1.tar.gz", "artifacts/2.tar.gz", blobs[2]} < set(export.getnames())
    other = serve("two")
    assert other.client.import_(tmp_path / "export.tar.gz").counts.passed == 1
    assert other.client.artifact(run, "logs/artifacts/large") == large


def test_deleting_a_sweep_frees_its_blobs_and_no_others(s3, serve, tmp_path):
    cluster, task = serve("deleting"), write_task(tmp_path / "task")
    cluster.worker()
    doomed, kept = (cluster.submit(task, {"arm": SOLVE}, repetitions=3) for _ in range(2))
    gone, stays = cluster.results(doomed)[0], cluster.results(kept)[0]
    before = s3.sizes("deleting")
    assert len(before) == 7

    cluster.client.delete(doomed)
    assert s3.sizes("deleting") == {name: size for name, size in before.items() if doomed not in name}
    assert len(s3.sizes("deleting")) == 4
    assert "+ok" in cluster.artifact(stays, "changes.diff")
    with pytest.raises(NotFound):
        cluster.artifact(gone, "changes.diff")


def test_an_outage_loses_nothing_and_costs_no_attempt(s3, serve, tmp_path):
    cluster = serve("outage")
    worker = cluster.worker(slots=2)
    held = f"until [ -e go ]; do sleep 0.1; done; {SOLVE}"
    uploading = cluster.submit(write_task(tmp_path / "first"), {"arm": held}, repetitions=2, retries=0)
    until(lambda: len(cluster.in_session(uploading)) == 2)
    fetching = cluster.submit(
        write_task(tmp_path / "second", instruction="Other."), {"arm": SOLVE}, retries=0
    )

    s3.kill()
    try:
        for sandbox in cluster.folder.glob("cache/sandboxes/*/*/app"):
            (sandbox / "go").touch()
        assert "s3://runyard/outage cannot be used" in until(lambda: reason_to_rest(cluster, worker))
        assert cluster.http.get("/readyz").status_code == 503
        assert (
            cluster.http.post("/v1/tasks", content=as_tar(write_task(tmp_path / "third"))).status_code == 503
        )
        assert cluster.client.status(uploading).counts.done == 0
    finally:
        s3.start()

    rows = cluster.results(uploading) + cluster.results(fetching)
    assert [(row.outcome, row.attempts) for row in rows] == [("pass", 1)] * 3
    assert all("+ok" in cluster.artifact(row, "changes.diff") for row in rows)


@pytest.mark.parametrize("mistake", [{"bucket": "absent"}, {"AWS_SECRET_ACCESS_KEY": "not-the-secret"}])
def test_a_wrong_bucket_or_key_shows_before_the_first_upload(serve, mistake):
    cluster = serve("mistaken", **mistake)
    answer = cluster.http.get("/readyz")
    assert answer.status_code == 503
    assert f"the bucket {cluster.env['RUNYARD_BLOBS_URL']} cannot be used" in answer.text
    assert cluster.env["AWS_SECRET_ACCESS_KEY"] not in answer.text + cluster.server.log.read_text()


def as_tar(task):
    with io.BytesIO() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            archive.add(task, task.name)
        return file.getvalue()
