"""Writes the fixtures of a new format: `python -m tests.compatibility.freeze tests/compatibility/format-N`.

Never run it over an existing folder. Those files stand for what users have stored.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from runyard import Subscription
from runyard.scripted import Script, ScriptedProvider
from tests.rig.cluster import Cluster
from tests.rig.tasks import SOLVE, write_task
from tests.rig.waiting import until

READERS = {
    "string": lambda redis, key: redis.get(key),
    "hash": lambda redis, key: redis.hgetall(key),
    "set": lambda redis, key: sorted(redis.smembers(key)),
    "zset": lambda redis, key: dict(redis.zrange(key, 0, -1, withscores=True)),
    "list": lambda redis, key: redis.lrange(key, 0, -1),
}


def freeze(cluster, provider, folder):
    """A finished sweep with every outcome, a cancelled one, and one whose worker has just been killed."""
    client, worker = cluster.client, cluster.worker(slots=1)
    tasks = [write_task(cluster.folder / "graded"), write_task(cluster.folder / "broken", test="true")]
    prices = {"scripted": {"input": 1, "output": 2}}
    models = {
        "m": {
            "model": "scripted",
            "subscriptions": [cluster.subscribe(provider, api_key_file=None, prices=prices)],
        }
    }
    finished = cluster.submit(tasks, {"code": {"agent": "code"}, "nop": {"agent": "nop"}}, models=models)
    cluster.results(finished)
    client.export(finished, folder / "export.tar.gz")

    killed = cluster.submit(tasks[0], {"slow": f"sleep 1; {SOLVE}"}, repetitions=3)
    until(lambda: client.status(killed).counts.done and cluster.in_session(killed))
    worker.kill()
    cancelled = cluster.submit(tasks[0], {"nop": {"agent": "nop"}}, repetitions=2)
    client.cancel(cancelled)
    client.apply_subscriptions({"resting": Subscription(api_key_env="KEY", rpm=5, max_sessions=2)})
    client.disable_subscription("resting")

    sweeps = {"finished": finished, "killed": killed, "cancelled": cancelled}
    expected = {
        "sweeps": sweeps,
        "read_token": client.create_token("reader", "read").token,
        "rows": {
            name: [row.model_dump(mode="json") for row in client.results(id)] for name, id in sweeps.items()
        },
        "report": client.report(finished).model_dump(mode="json"),
    }
    redis = cluster.redis.client
    state = {key: [kind := redis.type(key), READERS[kind](redis, key)] for key in sorted(redis.keys())}
    for name, data in (("expected", expected), ("redis", state)):
        (folder / f"{name}.json").write_text(json.dumps(data, indent=1) + "\n")
    with tarfile.open(folder / "blobs.tar.gz", "w:gz") as archive:
        archive.add(cluster.folder / "data/blobs", "blobs")


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir()
    replies = [f"```sh\n{SOLVE}\n```", "Done."]
    script = Script.model_validate(
        {"conversations": [{"replies": replies}], "faults": [{"status": 503, "seconds": 2, "skip": 1}]}
    )
    settings = {"RUNYARD_SANDBOX": "bubblewrap", "RUNYARD_PROVIDER_PATIENCE_S": 1.5}
    with (
        tempfile.TemporaryDirectory() as scratch,
        ScriptedProvider(script) as provider,
        Cluster(Path(scratch), **settings) as cluster,
    ):
        freeze(cluster, provider, target)
