"""`runyard doctor --subscription`, against the scripted provider."""

import json
import os
import socket

import pytest
import yaml
from typer.testing import CliRunner

from runyard.main import app
from runyard_core import logs
from runyard_core.errors import BadInput
from runyard_core.spec.subscriptions import Subscription
from tests.api.site import Site

KEY = "sk-secret-0123456789"
WIRES = ["chat", "responses", "messages"]
STEPS = ["plain", "streamed", "tool call", "tool result"]
USAGE = {"usage": {"input_tokens": 1000, "output_tokens": 100}}
CALL = {"reasoning": "Look it up.", "tool_calls": [{"name": "look_up", "arguments": {"name": "colour"}}]}
PRICES = {"m": {"input": 1, "output": 10}}


def script(greeting=None, call=CALL, **fields):
    conversations = [
        {"tools": False, "replies": [{"text": "OK"} | USAGE | (greeting or {})]},
        {"tools": True, "replies": [call | USAGE, {"text": "Green."} | USAGE]},
    ]
    return {"conversations": conversations, "strict": True, "api_key": KEY} | fields


class Checked(dict):
    """Each subject's finding, as "level: message"."""

    def __init__(self, *arguments):
        ended = CliRunner().invoke(app, ["doctor", "--json", *map(str, arguments)], catch_exceptions=False)
        findings = map(json.loads, ended.stdout.splitlines())
        super().__init__({f["subject"]: f"{f['level']}: {f['message']}" for f in findings})
        self.status = ended.exit_code
        assert KEY not in ended.output

    @property
    def troubles(self):
        return [subject for subject, finding in self.items() if not finding.startswith("ok")]


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("RUNYARD_", "OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEAM_KEY", KEY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logs, "configure", lambda _: None)  # It would outlast the test.


def write(path, **subscription):
    entry = {"api_key_env": "TEAM_KEY", "prices": PRICES} | subscription
    path.write_text(json.dumps({"subscriptions": {"team": entry}}))


@pytest.fixture
def doctor(tmp_path):
    def check(url, *arguments, **subscription):
        write(tmp_path / "subscriptions.yaml", base_url=url, **subscription)
        return Checked("--subscription", "team", "--model", "m", *arguments)

    return check


@pytest.mark.parametrize("wire", WIRES)
def test_a_sound_provider_passes_in_four_small_requests(doctor, provider, wire):
    served = provider(**script())
    checked = doctor(served.url, wire=wire)
    assert (checked.status, checked.troubles) == (0, [])
    assert list(checked) == ["subscription", *(f"{wire} {s}" for s in STEPS), "wire", "limits", "cost"]
    assert checked[f"{wire} tool result"].endswith("with its reasoning sent back")
    assert checked["cost"] == "ok: 0.0080 dollars for 4 requests, 4,000 input and 400 output tokens reported"
    bodies = [record.json() for record in served.requests]
    assert [body["stream"] for body in bodies] == [False, True, True, True]
    assert [value for body in bodies for name, value in body.items() if name.startswith("max_")] == [2048] * 4


@pytest.mark.parametrize("wire", [None, "messages"])
def test_a_refused_key_ends_the_check_and_is_not_shown(doctor, provider, wire):
    served = provider(**script(api_key="another"))
    checked = doctor(served.url, wire=wire)
    assert (checked.status, len(served.requests)) == (1, 1)
    assert "(bad key: a sweep would disable the subscription)" in checked[f"{wire or 'chat'} plain"]
    assert checked["cost"] == "warning: unknown for 1 request: no usage was reported"


def test_a_subscription_without_a_key_is_told_that_none_was_sent(doctor, provider):
    checked = doctor(provider(**script(api_key="wanted")).url, api_key_env=None)
    assert checked["chat plain"].endswith("no api_key_env is set, so no key was sent")


def test_a_rate_limit_ends_the_check(doctor, provider):
    served = provider(**script(limits={"rpm": 2}))
    checked = doctor(served.url)
    assert (checked.status, len(served.requests)) == (1, 3)
    assert "a sweep would wait" in checked["chat tool call"]
    assert "not tried" in checked["responses"]


def test_a_host_that_hangs_or_is_down_ends_the_check(doctor, provider):
    served = provider(**script(faults=[{"kind": "hang"}]))
    checked = doctor(served.url, "--timeout", 1)
    assert (checked.status, "not tried" in checked["responses"]) == (1, True)
    assert "no whole answer within 1 s" in checked["chat plain"]
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        checked = doctor(f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    assert (checked.status, "Cannot connect" in checked["chat plain"]) == (1, True)


def test_if_only_another_format_takes_tools_it_is_advised(doctor, provider):
    refusal = {"error": {"message": "Function tools are not supported for m in /v1/chat/completions."}}
    checked = doctor(provider(**script(faults=[{"status": 400, "body": refusal, "skip": 2}])).url)
    assert (checked.status, checked.troubles) == (1, ["chat tool call", "wire"])
    assert checked["wire"].endswith("only responses passed; set `wire: responses` in the subscription")


@pytest.mark.parametrize(("status", "is_advised"), [(404, True), (503, False)])
def test_a_format_that_the_loops_do_not_use_may_fail(doctor, provider, status, is_advised):
    checked = doctor(provider(**script(faults=[{"status": status, "skip": 4}])).url)
    assert (checked.status, checked.troubles[0]) == (0, "responses plain")
    assert ("set `wire: chat`" in checked["wire"]) == is_advised


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("kind", ["cut", "early_end", "error_event"])
def test_a_broken_stream_fails_at_an_unknown_cost(doctor, provider, wire, kind):
    served = provider(**script(faults=[{"kind": kind, "after_content": True, "skip": 1}]))
    checked = doctor(served.url, wire=wire)
    assert (checked.status, len(served.requests)) == (1, 2)
    assert checked.troubles == [f"{wire} streamed", "wire", "cost"]


@pytest.mark.parametrize(
    ("fields", "step", "words"),
    [
        ({"greeting": {"omit_usage": True}}, "streamed", "has no usage"),
        ({"greeting": {"finish": "length"}}, "plain", "stopped early"),
        ({"call": {"text": "Blue."}}, "tool call", "without calling the tool"),
        ({"call": {"tool_calls": [{"name": "shell"}]}}, "tool call", "called shell"),
        ({"call": {"tool_calls": [{"name": "look_up"}]}}, "tool call", "do not fit"),
    ],
)
@pytest.mark.parametrize("wire", WIRES)
def test_an_odd_reply_is_a_warning(doctor, provider, wire, fields, step, words):
    checked = doctor(provider(**script(**fields)).url, wire=wire)
    finding = checked[f"{wire} {step}"]
    assert (checked.status, finding.startswith("warning"), words in finding) == (0, True, True)
    assert ("unknown" in checked["cost"]) == (words == "has no usage")


def replacing(old, new):
    def rewrite(answer):
        answer.chunks = [chunk.replace(old.encode(), new.encode()) for chunk in answer.chunks]

    return rewrite


@pytest.mark.parametrize(("old", "new", "words"), [("stop", "abort", '"abort"'), ("OK", "", "is empty")])
def test_a_reply_that_is_not_whole_fails(doctor, provider, proxy, old, new, words):
    checked = doctor(proxy(provider(**script()), replacing(f'"{old}"', f'"{new}"')).url, wire="chat")
    assert (checked.status, words in checked["chat plain"]) == (1, True)


@pytest.mark.parametrize(
    ("answered", "level"), [("m-2026-01-31", "ok"), ("m-mini", "warning"), (KEY, "warning")]
)
def test_another_models_answer_is_noted(doctor, provider, proxy, answered, level):
    checked = doctor(proxy(provider(**script()), replacing('"m"', f'"{answered}"')).url, wire="chat")
    assert checked["model"] == f'{level}: asked for "m", and "{answered.replace(KEY, "[key]")}" answered'


@pytest.mark.parametrize(
    ("field", "troubles"), [("max_completion_tokens", []), ("stream", ["chat streamed"])]
)
def test_a_field_that_the_loops_can_do_without_is_left_out(doctor, provider, proxy, field, troubles):
    served = proxy(
        provider(**script()), lambda a: a.request.get(field) and a.reject(f"{field} is unsupported")
    )
    checked = doctor(served.url, wire="chat")
    assert (checked.status, checked.troubles, len(served.requests)) == (0, troubles, 5)


def test_a_provider_that_refuses_everything_is_not_asked_for_ever(doctor, provider):
    refusal = {"error": {"message": "max_tokens and stream are unsupported"}}
    served = provider(**script(faults=[{"status": 400, "body": refusal, "times": 99}]))
    assert doctor(served.url, wire="messages").status == 1
    assert [record.json()["max_tokens"] for record in served.requests] == [2048, 64000, 8192, 8192]


def test_a_provider_that_only_streams_serves_the_loops(doctor, provider):
    refusal = {"detail": "Stream must be set to true"}
    served = provider(**script(faults=[{"status": 400, "body": refusal}]))
    checked = doctor(served.url, wire="responses")
    assert (checked.status, checked.troubles) == (0, ["responses plain"])
    assert [record.json()["stream"] for record in served.requests] == [False, True, True, True]


@pytest.mark.parametrize(
    ("wire", "header", "rate"),
    [
        ("chat", "x-ratelimit-limit-requests", "rpm"),
        ("responses", "x-ratelimit-limit-tokens", "tpm"),
        ("messages", "anthropic-ratelimit-input-tokens-limit", "input_tpm"),
    ],
)
def test_a_limit_above_the_providers_comes_with_the_yaml_that_mends_it(doctor, provider, wire, header, rate):
    served = provider(**script(faults=[{"kind": "headers", "headers": {header: 5000}, "times": 99}]))
    finding = doctor(served.url, wire=wire, per_model={"m": {"output_tpm": 7}}, **{rate: 9000})["limits"]
    assert finding.startswith(f"warning: the provider reports {rate} 5,000, but")
    advice = yaml.safe_load(finding.split("`")[1])
    assert advice == {"per_model": {"m": {"output_tpm": 7, rate: 5000}}}
    mended = doctor(served.url, wire=wire, **{rate: 9000}, **advice)
    assert mended["limits"] == f"ok: the provider reports {rate} 5,000"


def test_an_unknown_price_is_not_zero(doctor, provider):
    finding = doctor(provider(**script()).url, prices={})["cost"]
    assert finding.startswith("warning: unknown for 8 requests, 8,000 input and 800 output tokens")


def test_what_this_machine_lacks_is_named_before_any_request(doctor, provider, monkeypatch):
    served = provider(**script())
    monkeypatch.setenv("TWO_LINES", f"{KEY}\nmore")
    assert doctor(served.url, api_key_env="ABSENT")["key"].startswith("fault: ABSENT is not set")
    assert doctor(served.url, api_key_env="TWO_LINES")["key"].endswith("one line of ASCII")
    assert doctor(served.url, headers={"x-team": "${ABSENT}"})["key"].startswith("fault: ABSENT is not set")
    assert "missing or empty" in doctor(served.url, api_key_env=None, api_key_file="absent")["key"]
    assert not served.requests


def test_a_local_key_command_runs(doctor, provider):
    assert doctor(provider(**script()).url, api_key_env=None, api_key_command="echo $TEAM_KEY").status == 0


def test_a_built_in_subscription_comes_from_the_environment(provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider(**script()).origin)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    checked = Checked("--subscription", "anthropic", "--model", "m")
    assert (checked.status, checked["wire"]) == (0, "ok: the loops use messages, which works")


def test_a_servers_key_command_runs_only_if_allowed_here(provider, store, tmp_path, monkeypatch):
    served, command = provider(**script()), "touch ran; echo $TEAM_KEY"
    store.subscriptions.apply({"openai": Subscription(base_url=served.url, api_key_command=command)})
    store.subscriptions.disable("openai", "no credit")
    monkeypatch.setenv("OPENAI_BASE_URL", served.url)
    with Site(store, tmp_path / "blobs") as site:
        monkeypatch.setenv("RUNYARD_URL", site.url)
        monkeypatch.setenv("RUNYARD_TOKEN", site.token_of("read"))
        refused = Checked("--subscription", "openai", "--model", "m")
        assert (refused.status, "RUNYARD_API_KEY_COMMANDS" in refused["key"]) == (1, True)
        assert not served.requests
        assert not (tmp_path / "ran").exists()
        monkeypatch.setenv("RUNYARD_API_KEY_COMMANDS", command)
        allowed = Checked("--subscription", "openai", "--model", "m")
    assert (allowed.status, len(served.requests), "no credit" in allowed["server"]) == (0, 8, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "m"], "--subscription is missing"),
        (["--subscriptions", "subscriptions.yaml"], "--subscription is missing"),
        (["--subscription", "team"], "--model is missing.*such as m"),
        (["--subscription", "teem", "--model", "m"], 'in subscriptions.yaml; did you mean "team"'),
        (["--subscription", "team", "--model", "m", "--subscriptions", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_arguments_are_refused(provider, tmp_path, arguments, words):
    write(tmp_path / "subscriptions.yaml", base_url=provider().url)
    with pytest.raises(BadInput, match=words):
        Checked(*arguments)


def test_the_command_prints_a_table_for_a_scripted_subscription(runyard, tmp_path):
    (tmp_path / "script.json").write_text(json.dumps(script()))
    write(tmp_path / "other.json", script="script.json")
    ended = runyard("doctor", "--subscription", "team", "--model", "m", "--subscriptions", "other.json")
    assert (ended.returncode, ended.stderr) == (0, "")
    assert [line.split()[0] for line in ended.stdout.splitlines()] == ["check", *["ok"] * 12]


def test_a_failing_key_command_is_a_finding_and_its_output_is_not_shown(runyard, provider, tmp_path):
    key = {"api_key_env": None, "api_key_command": "echo $TEAM_KEY; exit 3"}
    write(tmp_path / "subscriptions.yaml", base_url=provider().url, **key)
    ended = runyard("doctor", "--subscription", "team", "--model", "m", "--json")
    _, finding = map(json.loads, ended.stdout.splitlines())
    assert (ended.returncode, ended.stderr, KEY in ended.stdout) == (1, "", False)
    assert (finding["subject"], "exited with status 3" in finding["message"]) == ("key", True)
