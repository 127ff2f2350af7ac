"""The tables that operators read."""

import json

import pytest


def test_workers_are_listed_as_a_table_or_as_json(light_cluster):
    (worker,) = map(json.loads, light_cluster.cli("workers", "--json").stdout.splitlines())
    heading, row = light_cluster.cli("workers").stdout.splitlines()
    assert heading.split()[:3] == ["id", "sandbox", "slots"]
    assert row.split()[:3] == [worker["id"], "bubblewrap", "0/4"]


@pytest.mark.long
def test_subscriptions_and_tokens_are_listed(own_cluster, provider, tmp_path):
    cluster = own_cluster()
    entry = {"base_url": provider("Hello.").url, "max_sessions": 2, "rpm": 5}
    (file := tmp_path / "subscriptions.json").write_text(json.dumps({"subscriptions": {"team": entry}}))
    heading, row = cluster.cli("subscriptions", "apply", str(file)).stdout.splitlines()
    assert heading.split() == ["name", "api", "state", "sessions", "rpm", "tpm", "groups", "why"]
    assert row.split() == ["team", "openai", "active", "0/2", "5", "-", "-", "-"]
    cluster.cli("tokens", "create", "reader", "--role", "read")
    assert cluster.cli("tokens", "list").stdout.split() == ["name", "role", "groups", "reader", "read", "-"]
