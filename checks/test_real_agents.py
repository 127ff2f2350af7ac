"""The real programs, through `runyard run` and the real gateway, from sandboxes with no network."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from runyard.scripted import Script, ScriptedProvider
from tests.rig.cluster import RUNYARD, clean_environment

pytestmark = pytest.mark.timeout(900)

SDK_PROGRAM = """exec "$RUNYARD_AGENT_DIR/bin/python" - <<'PYTHON'
import json, os, subprocess

ask = {{"model": os.environ["RUNYARD_MODEL"]}}
history = [{{"role": "user", "content": open(os.environ["RUNYARD_INSTRUCTION_FILE"]).read()}}]
schema = {{"type": "object", "properties": {{"command": {{"type": "string"}}}}}}
streamed = {streamed}

def bash(arguments):
    return subprocess.getoutput(arguments["command"])
{loop}
PYTHON
"""
CHAT_LOOP = """
import openai
api = openai.OpenAI().chat.completions
tool = {"type": "function", "function": {"name": "bash", "parameters": schema}}
ask |= {"messages": history, "tools": [tool]}
while True:
    if streamed:
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in api.create(stream=True, **ask):
            state.handle_chunk(chunk)
        said = state.get_final_completion().choices[0].message
    else:
        said = api.create(**ask).choices[0].message
    if not said.tool_calls:
        break
    history.append(said.model_dump(exclude_none=True))
    for call in said.tool_calls:
        output = bash(json.loads(call.function.arguments))
        history.append({"role": "tool", "tool_call_id": call.id, "content": output})
"""
RESPONSES_LOOP = """
import openai
api = openai.OpenAI().responses
ask |= {"input": history, "tools": [{"type": "function", "name": "bash", "parameters": schema}]}
while True:
    said = list(api.create(stream=True, **ask))[-1].response if streamed else api.create(**ask)
    if not (calls := [item for item in said.output if item.type == "function_call"]):
        break
    history += said.output
    for call in calls:
        output = bash(json.loads(call.arguments))
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
"""
MESSAGES_LOOP = """
import anthropic
api = anthropic.Anthropic().messages
ask |= {"messages": history, "max_tokens": 1000, "tools": [{"name": "bash", "input_schema": schema}]}
while True:
    if streamed:
        with api.stream(**ask) as stream:
            said = stream.get_final_message()
    else:
        said = api.create(**ask)
    if not (calls := [block for block in said.content if block.type == "tool_use"]):
        break
    results = [{"type": "tool_result", "tool_use_id": c.id, "content": bash(c.input)} for c in calls]
    history += [{"role": "assistant", "content": said.content}, {"role": "user", "content": results}]
"""

# To Claude Code /usage is a command, and the rest would mean something to a shell or a template.
INSTRUCTION = "/usage needs the naïve answer in answer.txt. $(touch spoilt) `touch spoilt` {{ spoilt }} \"'\n"
# It also fails a run whose agent left its own files in the working folder.
VERIFIER = """#!/bin/sh
[ "$(cat answer.txt)" = 42 ] && [ "$(ls -A)" = answer.txt ] && reward=1 || reward=0
echo $reward > /logs/verifier/reward.txt
"""
LOOK = "echo seen-$((6 * 7))"
SOLVE = "echo 42 > answer.txt"
USAGE = {"input_tokens": 5000, "cache_read_tokens": 3000, "cache_write_tokens": 500}

TASKS = {
    "root": '[environment]\ndocker_image = "runyard-sandbox:latest"',
    "user": '[agent]\nuser = "nobody"\n[environment]\ndocker_image = "runyard-sandbox:latest"',
    "busybox": '[environment]\ndocker_image = "runyard-test-busybox:latest"',
    "bubblewrap": "[metadata]\nhost_tools = true\n[environment]",
}


@dataclass(frozen=True)
class Program:
    agent: str
    api: str
    model: str
    path: str
    streamed: bool
    tool: str = "bash"
    definition: dict | None = None

    def runs(self, command):
        call = {"name": self.tool, "arguments": {"cmd" if self.agent == "codex" else "command": command}}
        if self.tool == "exec":
            code = f"text(await tools.exec_command({json.dumps(call['arguments'])}))"
            call |= {"arguments": code, "free_form": True}
        return {"tool_calls": [call], "usage": USAGE}

    def finishes(self):
        if self.agent == "mini-swe-agent":
            return self.runs("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
        return "Done."


def sdk(package, path, loop, streamed):
    api = package.partition("==")[0]
    command = SDK_PROGRAM.format(loop=loop, streamed=streamed)
    definition = {"apis": [api], "packages": [package], "python": True, "command": command}
    return Program("sdk", api, "scripted", path, streamed, definition=definition)


SHIPPED = {
    "mini-openai": Program("mini-swe-agent", "openai", "gpt-5.6", "/v1/chat/completions", False),
    "mini-anthropic": Program("mini-swe-agent", "anthropic", "claude-sonnet-4-5", "/v1/messages", False),
    "codex": Program("codex", "openai", "gpt-5.5", "/v1/responses", True, "exec_command"),
    # Newer models reach the shell by writing JavaScript, which a second program runs.
    "codex-code-mode": Program("codex", "openai", "gpt-6.1-sol", "/v1/responses", True, "exec"),
    "claude-code": Program("claude-code", "anthropic", "claude-sonnet-4-5", "/v1/messages", True, "Bash"),
}
SDKS = {
    f"{name}-{'streamed' if streamed else 'plain'}": sdk(package, path, loop, streamed)
    for name, package, path, loop in [
        ("openai-chat", "openai==3.76.1", "/v1/chat/completions", CHAT_LOOP),
        ("openai-responses", "openai==3.76.1", "/v1/responses", RESPONSES_LOOP),
        ("anthropic", "anthropic==2.25.0", "/v1/messages", MESSAGES_LOOP),
    ]
    for streamed in (False, True)
}
PROGRAMS = SHIPPED | SDKS
PLACES = [
    *((name, "root") for name in PROGRAMS),
    *(
        (name, place)
        for name in (
            "mini-openai",
            "codex-code-mode",
            "claude-code",
            "openai-chat-streamed",
            "anthropic-plain",
        )
        for place in ("user", "busybox", "bubblewrap")
        if (name, place) != ("claude-code", "busybox")
    ),
]


@dataclass(frozen=True)
class Ran:
    row: dict
    folder: Path
    requests: list

    def text(self, name):
        return (self.folder / name).read_text()


@pytest.fixture
def run(tmp_path):
    def run(program, replies, *, place="root", side=(), faults=(), **terms):
        files = {
            "task/instruction.md": INSTRUCTION,
            "task/tests/test.sh": VERIFIER,
            "task/environment/answer.txt": "0\n",
            "task/task.toml": f'{TASKS[place]}\nworkdir = "/app"\nnetwork_mode = "no-network"\n',
        }
        arm = {"agent": program.agent}
        if program.definition:
            files["agent.yaml"] = json.dumps(program.definition)
            arm["agent_file"] = "agent.yaml"
        model = {"model": program.model, "subscriptions": ["scripted"]}
        sweep = {"tasks": ["task"], "arms": {"arm": arm}, "models": {"model": model}, "retries": 0}
        files["sweep.yaml"] = json.dumps(sweep | {"limits": {"timeout_s": 120}} | terms)
        conversations = [*side, {"replies": replies, "repeat_last": True}]
        script = Script.model_validate(
            {"conversations": conversations, "faults": list(faults), "api_key": "k"}
        )
        with ScriptedProvider(script) as provider:
            subscription = {"api": program.api, "base_url": provider.url, "api_key_env": "SCRIPTED_KEY"}
            files["subscriptions.yaml"] = json.dumps({"subscriptions": {"scripted": subscription}})
            for name, text in files.items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text)
            sandbox = "bubblewrap" if place == "bubblewrap" else "docker"
            ended = subprocess.run(
                [*RUNYARD, "run", "sweep.yaml", "--out", "out"],
                cwd=tmp_path,
                env=clean_environment(SCRIPTED_KEY="k", RUNYARD_SANDBOX=sandbox),
                capture_output=True,
                text=True,
            )
        assert ended.returncode in (0, 3), ended.stdout + ended.stderr
        row = json.loads((tmp_path / "out/results.jsonl").read_text())
        return Ran(row, tmp_path / "out/runs" / row["run_id"], provider.requests)

    return run


@pytest.mark.parametrize(("name", "place"), PLACES)
def test_completes_a_task_and_is_measured(run, name, place):
    program = PROGRAMS[name]
    ran = run(program, [*map(program.runs, [LOOK, LOOK, SOLVE]), program.finishes()], place=place)
    row = ran.row
    assert (row["outcome"], row["stop_reason"], row["error"]) == ("pass", "completed", None)
    assert (row["turns"], row["repeated_calls"], row["provider_retries"]) == (4, 1, 0)
    assert not {"request_refused", "survivors"} & set(row["flags"])

    asked = [(r.path, r.model, r.status, bool(r.json().get("stream"))) for r in ran.requests]
    assert asked == [(program.path, program.model, 200, program.streamed)] * 4
    for count in ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"):
        assert row[count] == sum(getattr(request.usage, count) for request in ran.requests) > 0

    transcript = ran.text("transcript.md")
    assert INSTRUCTION.strip() in transcript
    turns = transcript.split("## Model, turn")[1:]
    assert len(turns) == 4
    assert [turn.count("seen-42") for turn in turns] == [1, 1, 0, 0]
    assert SOLVE in turns[2]
    kept = [file for file in ran.folder.rglob("*") if file.is_file()]
    assert [file for file in kept if re.search(rb"runyard-[0-9a-f]{32}", file.read_bytes())] == []


@pytest.mark.parametrize("name", [*SHIPPED, "openai-chat-plain", "anthropic-streamed"])
def test_max_turns_ends_the_session(run, name):
    program = PROGRAMS[name]
    ran = run(program, [program.runs(LOOK)], limits={"max_turns": 3, "timeout_s": 120})
    assert (ran.row["outcome"], ran.row["stop_reason"]) == ("fail", "max_turns")
    assert (ran.row["turns"], ran.row["repeated_calls"], len(ran.requests)) == (3, 2, 3)


@pytest.mark.parametrize("name", ["mini-openai", "codex", "claude-code"])
def test_max_tokens_ends_the_session(run, name):
    program = PROGRAMS[name]
    ran = run(program, [program.runs(LOOK)], limits={"max_tokens": 8000, "timeout_s": 120})
    assert (ran.row["stop_reason"], ran.row["input_tokens"], len(ran.requests)) == ("budget", 10000, 2)


def test_mini_swe_agent_giving_up_is_an_agent_error(run):
    ran = run(SHIPPED["mini-openai"], ["I call no tool."])
    assert (ran.row["outcome"], ran.row["stop_reason"], ran.row["turns"]) == ("fail", "agent_error", 3)


@pytest.mark.parametrize("name", ["codex", "claude-code"])
def test_a_rejected_request_makes_the_program_exit_non_zero(run, name):
    program = PROGRAMS[name]
    ran = run(program, [program.runs(LOOK)], faults=[{"status": 400, "skip": 1, "times": 99}])
    assert (ran.row["outcome"], ran.row["stop_reason"], ran.row["turns"]) == ("fail", "agent_error", 1)


def test_codex_can_patch_from_its_shell(run):
    program = SHIPPED["codex"]
    patch = r"*** Begin Patch\n*** Update File: answer.txt\n@@\n-0\n+42\n*** End Patch\n"
    assert run(program, [program.runs(f"printf '{patch}' | apply_patch"), "Done."]).row["outcome"] == "pass"


def test_claude_codes_subagents_use_the_runs_model(run):
    program = SHIPPED["claude-code"]
    job = {"description": "Look", "prompt": "A side job", "model": "haiku", "run_in_background": False}
    replies = [{"tool_calls": [{"name": "Agent", "arguments": job}]}, program.runs(SOLVE), "Done."]
    ran = run(program, replies, side=[{"prompt_contains": "A side job", "replies": ["Looked."]}])
    assert (ran.row["outcome"], ran.row["turns"]) == ("pass", 4)
    assert "request_refused" not in ran.row["flags"]
    assert [b"spoilt" in request.body for request in ran.requests] == [True, False, True, True]


def test_claude_code_is_unscored_in_an_image_that_cannot_run_it(run):
    ran = run(SHIPPED["claude-code"], ["Done."], place="busybox")
    assert (ran.row["outcome"], ran.row["error"]["kind"], ran.requests) == ("unscored", "agent_setup", [])
    assert "Claude Code needs it" in ran.row["error"]["message"]
