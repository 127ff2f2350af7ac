"""What a cluster's processes say of themselves."""

import json


def events(process, name=None):
    """Its log so far. A line that is not JSON is an error."""
    whole_lines = process.log.read_text().split("\n")[:-1]
    return [event for event in map(json.loads, whole_lines) if name in (None, event["event"])]


def reason_to_rest(cluster, worker):
    """Empty if the worker is in rotation, and None if it is not announced at all."""
    assert worker.poll() is None, f"the worker ended with status {worker.returncode}; see {worker.log}"
    return next((w.out_of_rotation or "" for w in cluster.client.workers() if w.id == worker.id), None)
