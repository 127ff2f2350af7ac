"""Whatever happens to the good replies of a run that would pass, it is never a `fail`.

Each seed mangles one turn's reply, once or every time. `RUNYARD_TEST_SEEDS=200` tries more of them.
"""

import json
import os
import random
from collections import Counter

import pytest

from runyard_worker.llm.registry import WIRE_FORMATS
from tests.rig.proxy import comments
from tests.worker.gateway.conftest import outside_agent

SEEDS = range(int(os.environ.get("RUNYARD_TEST_SEEDS", "6")))
ABNORMAL_ENDINGS = [
    "abort",
    "aborted",
    "insufficient_system_resource",
    "network_error",
    "cancelled",
    "new",
    None,
]
ENDING_KEYS = ("finish_reason", "stop_reason", "status")
FIELDS = [
    *ENDING_KEYS,
    "choices",
    "message",
    "delta",
    "tool_calls",
    "function",
    "content",
    "content_block",
    "output",
]
FIELDS += [
    "item",
    "response",
    "id",
    "call_id",
    "name",
    "arguments",
    "input",
    "usage",
    "type",
    "index",
    "role",
    "text",
    "partial_json",
    "model",
]
STEPS = ["printf o > answer", "echo k >> answer"]
REPLIES = [
    *(
        {
            "text": "I will do the next step now.",
            "tool_calls": [{"name": "shell", "arguments": {"command": s}}],
        }
        for s in STEPS
    ),
    "Done.",
]


def change_json(answer, change):
    """Apply `change` to every object, at any depth, of the body or of each event."""

    def changed(chunk):
        head, marker, data = chunk.partition(b"data: ") if answer.is_stream else (b"", b"", chunk)
        if not data.startswith(b"{"):
            return chunk
        return head + marker + json.dumps(json.loads(data, object_hook=change)).encode() + b"\n\n"

    answer.chunks = list(map(changed, answer.chunks))


def cut(answer, rng):
    data = b"".join(answer.chunks)
    answer.chunks = [data[: rng.randrange(len(data))]]


def cut_then_done(answer, rng):
    kept = answer.chunks[: rng.randrange(len(answer.chunks))]
    answer.chunks = [*kept, rng.choice([b"", b'data: {"choices": [{"del\n\n']), b"data: [DONE]\n\n"]


def broken_event(answer, rng):
    position = rng.randrange(len(answer.chunks))
    answer.chunks[position] = answer.chunks[position].rstrip()[:-3] + b"\n\n"


def abnormal_ending(answer, rng):
    """The reply stops short of its call, and says so in a word that Runyard may not know."""
    ending = rng.choice(ABNORMAL_ENDINGS)

    def is_call(value):
        return isinstance(value, dict) and value.get("type") in ("tool_use", "function_call", "function")

    def change(fields):
        fields = {
            k: [each for each in v if not is_call(each)] if isinstance(v, list) else v
            for k, v in fields.items()
        }
        return fields | {key: ending for key in ENDING_KEYS if fields.get(key) not in (None, "in_progress")}

    change_json(answer, change)


def missing_field(answer, rng):
    text = b"".join(answer.chunks).decode()
    name = rng.choice([name for name in FIELDS if f'"{name}"' in text])
    change_json(answer, lambda fields: {key: value for key, value in fields.items() if key != name})
    return name


def stall(answer, rng):
    kept = answer.chunks[: rng.randrange(len(answer.chunks))]
    answer.chunks = (chunk for part in (kept, comments() if rng.random() < 0.5 else [600]) for chunk in part)


class Mangler:
    """Reads the seed from the model's id."""

    def __init__(self, wire, kinds):
        self.wire, self.kinds, self.done, self._counts = WIRE_FORMATS[wire], kinds, {}, Counter()

    def __call__(self, answer):
        model = answer.request["model"]
        rng = random.Random(f"{self.wire.name} {model}")
        turn = sum(len(message.results) for message in self.wire.decode_request(answer.request).messages)
        if answer.status == 200 and turn == rng.randrange(len(STEPS)):
            self._counts[model] += 1
            if rng.random() < 0.4 or self._counts[model] == 1:
                kind = self.kinds[int(model.rpartition("-")[2]) % len(self.kinds)]
                self.done[model] = (kind.__name__, kind(answer, rng), turn)


def run_mangled(cluster, proxy, provider, task, wire, kinds, seeds, agent_timeout_s=600, **terms):
    mangler = Mangler(wire, kinds)
    name = cluster.subscribe(proxy(provider(*REPLIES), mangler), wire=wire)
    arms = {
        "loop": {"agent": "tools"},
        "plain": outside_agent(wire, "plain", agent_timeout_s),
        "streamed": outside_agent(wire, "streamed", agent_timeout_s),
    }
    models = {
        f"{arm}-{seed}": {"model": f"{arm}-{seed}", "subscriptions": [name]} for arm in arms for seed in seeds
    }
    arms = {arm: settings | {"models": [f"{arm}-{seed}" for seed in seeds]} for arm, settings in arms.items()}
    rows = cluster.results(cluster.submit(task(), arms, models=models, retries=0, **terms), 3000)
    assert mangler.done.keys() == models.keys()
    assert {
        row.model: (mangler.done[row.model], row.stop_reason) for row in rows if row.outcome == "fail"
    } == {}
    assert {
        row.model: (mangler.done[row.model], row.error)
        for row in rows
        if row.error and row.error.kind != "provider"
    } == {}
    return rows


@pytest.mark.parametrize("wire", WIRE_FORMATS)
def test_a_damaged_reply_is_never_a_failure(light_cluster, proxy, provider, task, wire):
    kinds = [cut, cut_then_done, broken_event, abnormal_ending, missing_field, missing_field]
    rows = run_mangled(light_cluster, proxy, provider, task, wire, kinds, SEEDS)
    assert {row.outcome for row in rows} == {"pass", "unscored"}


@pytest.mark.parametrize("wire", WIRE_FORMATS)
def test_a_stall_is_never_a_failure(light_cluster, proxy, provider, task, wire):
    seeds = SEEDS[: len(SEEDS) // 6]
    run_mangled(light_cluster, proxy, provider, task, wire, [stall], seeds, 2, limits={"timeout_s": 6})


def test_silence_after_a_replys_ending_counts_against_the_provider(light_cluster, proxy, provider, task):
    def stall_before_done(answer):
        answer.chunks = [*answer.chunks[:-1], 600]

    slow_step = {"tool_calls": [{"name": "shell", "arguments": {"command": "sleep 60"}}]}
    name = light_cluster.subscribe(proxy(provider(slow_step), stall_before_done), wire="chat")
    terms = {"models": {"m": {"model": "m", "subscriptions": [name]}}, "limits": {"timeout_s": 8}}
    (row,) = light_cluster.results(
        light_cluster.submit(task(), {"a": {"agent": "tools"}}, retries=0, **terms)
    )
    assert (row.outcome, row.error and row.error.kind) == ("unscored", "provider")
