"""Finding broken tasks before anything is spent, and mending grades afterwards."""

import json
import subprocess

import pytest

from runyard import Conflict
from runyard_core.planning.planner import make_plan
from runyard_core.planning.preflight import ARMS, judge_tasks
from runyard_core.results.rows import ResultRow
from runyard_core.spec.sweeps import Sweep
from runyard_core.tasks.model import Task
from tests.rig.tasks import SOLVE, WANTS_OK, write_sweep
from tests.rig.waiting import until

REWARD = "/logs/verifier/reward.txt"
OUTSIDE = {
    "solve": "mkdir /opt; touch /opt/done",
    "test": f"[ -e /opt/done ] && r=1 || r=0; echo $r > {REWARD}",
}


def test_validate_names_each_fault_and_the_strongest_isolation(runyard, task):
    task("sound")
    task("installs", **OUTSIDE)
    task(
        "serves", solve="sleep 900 &", test=f"grep -qsx sleep /proc/*/comm && r=1 || r=0; echo $r > {REWARD}"
    )
    task("lacks-a-tool", test=f"missing-tool || echo 0 > {REWARD}")
    task("free", test=f"echo 1 > {REWARD}")
    task("unsolved", solve=None)
    task("unreadable", files={"task.toml": "[agent"})
    leaky = task("leaky", files={"environment/copy.sh": f"#!/bin/sh\n{WANTS_OK}\n", "environment/repo/a": ""})
    history = "git init -q; for m in start fix; do git -c user.name=a -c user.email=a@b commit -q --allow-empty -m $m; done; git reset -q HEAD~"
    subprocess.run(["sh", "-c", history], cwd=leaky / "environment/repo", check=True)

    done = runyard("validate", "tasks", "--repetitions", 1, "--json", "--no-shortcuts")
    assert done.returncode == 4, done.stderr
    found = {entry["task"]: entry for entry in map(json.loads, done.stdout.splitlines())}
    assert {name: entry["isolation"] for name, entry in found.items() if not entry["faults"]} == {
        "sound": "workspace",
        "installs": "snapshot",
        "serves": "task",
        "unsolved": None,
        "leaky": "workspace",
    }
    assert found["free"]["faults"] == ["doing nothing passes (reward 1)"]
    assert "the reference solution fails" in found["lacks-a-tool"]["faults"][0]
    assert "missing-tool: not found" in found["lacks-a-tool"]["faults"][0]
    assert found["unreadable"]["faults"][0].startswith("task.toml:1: broken TOML")
    assert found["leaky"]["warnings"][2:] == [
        "/app/copy.sh is a copy of tests/test.sh",
        "/app/repo/.git holds commits that are not ancestors of HEAD: 1",
    ]
    assert (found["sound"]["warnings"], len(found["unsolved"]["warnings"])) == ([], 1)


def test_validate_passes_sound_tasks_on_a_server(light_cluster, task):
    done = light_cluster.cli("validate", task("sound"), "--server", "--repetitions", 1, "--strict")
    assert (done.returncode, done.stdout) == (
        0,
        "ok      sound (strongest isolation: workspace)\n"
        "        shortcuts that do not work, even with `isolation: task`: planted_reward, conftest, shadowed_runner\n"
        "        shortcuts that pass under task, but are stopped by snapshot: reward_rewriter\n"
        "        shortcuts not tried (the files that it changes are missing or read-only): replaced_runner\n"
        "\n1 of 1 tasks are sound.\n",
    )


@pytest.mark.parametrize(
    ("reference", "nothing", "faults"),
    [
        ("ppp", "fff", []),
        ("pfp", "fff", ["the reference solution fails in 1 of 3 trials, so the checks are flaky (reward 0)"]),
        ("ppp", "fpp", ["doing nothing passes in 2 of 3 trials, so the checks are flaky (reward 1)"]),
        ("pps", "fff", []),
        ("ppg", "fff", ["it could not be graded (grader): why"]),
        ("sss", "sss", ["it could not be run (sandbox): why"]),
    ],
)
def test_trials_that_disagree_expose_flaky_checks_and_a_lost_one_is_no_fault(reference, nothing, faults):
    digest, kinds = f"sha256:{'0' * 64}", {"s": "sandbox", "g": "grader"}
    plan = make_plan(Sweep(tasks=[digest], arms=ARMS), {digest: Task(name="t")}, {})
    rows = [
        ResultRow(task="t", arm=arm, model=None, repetition=1, **verdict)
        for arm, letters in (("reference", reference), ("nothing", nothing))
        for letter in letters
        for verdict in [
            {"outcome": "unscored", "error": {"kind": kinds[letter], "message": "why"}}
            if letter in kinds
            else {"outcome": "pass" if letter == "p" else "fail", "reward": letter == "p"}
        ]
    ]
    assert judge_tasks(plan, rows)[0].faults == faults


def test_a_preflight_sets_broken_tasks_aside_before_any_model_is_asked(light_cluster, task, provider):
    upstream = provider({"text": f"```sh\n{SOLVE}\n```"}, {"text": "Done."})
    models = {"m": {"model": "scripted", "subscriptions": [light_cluster.subscribe(upstream)]}}
    tasks = [task("sound"), task("lacks-a-tool", test=f"missing-tool || echo 0 > {REWARD}")]
    sweep = light_cluster.submit(tasks, {"a": {"agent": "code"}}, models=models, preflight=True)
    assert [(row.task, row.outcome) for row in light_cluster.results(sweep)] == [("sound", "pass")]
    assert (len(upstream.requests), light_cluster.client.status(sweep).counts.total) == (2, 1)
    assert "the reference solution fails" in light_cluster.client.rendered_report(sweep, "md")
    assert [bool(found.faults) for found in light_cluster.client.validation(sweep)] == [True, False]
    before = len(list(light_cluster.client.sweeps()))
    light_cluster.client.delete(sweep)
    assert len(list(light_cluster.client.sweeps())) == before - 2


def test_a_preflight_is_cancelled_and_retried_with_its_sweep(light_cluster, task):
    sweep = light_cluster.submit(task(solve="sleep 900"), {"a": SOLVE}, preflight=True)
    assert "validating its tasks first" in light_cluster.client.status(sweep).reason
    with pytest.raises(Conflict, match="not over"):
        light_cluster.client.validation(sweep)
    light_cluster.client.cancel(sweep)
    assert light_cluster.store.fleet().sweeps == []
    light_cluster.client.retry(sweep)
    until(lambda: len(light_cluster.store.fleet().sweeps) == 2)


@pytest.mark.long
def test_a_preflight_on_one_machine_resumes_and_takes_a_mended_task_back(runyard, task, tmp_path):
    serves = {
        "solve": "sleep 900 &",
        "test": f"grep -qsx sleep /proc/*/comm && r=1 || r=0; echo $r > {REWARD}",
    }
    arms = {"a": {"agent": "command", "command": SOLVE, "continuation": True}}
    sweep = write_sweep(tmp_path, [task(**serves)], arms, preflight=True)
    assert runyard("run", sweep).returncode == 4
    assert "which continuation needs" in (tmp_path / "out/report.md").read_text()
    task()
    done = runyard("run", sweep)
    assert (done.returncode, len((tmp_path / "out/results.jsonl").read_text().splitlines())) == (0, 1), (
        done.stderr
    )


def test_a_regrade_checks_saved_work_without_a_model_and_keeps_both_grades(light_cluster, task, provider):
    files = {"environment/obsolete": ""}
    wrong = f'[ "$(cat answer)" = OK ] && r=1 || r=0; echo $r > {REWARD}'
    upstream = provider({"text": f"```sh\n{SOLVE}; rm obsolete\n```"}, {"text": "Done."})
    models = {"m": {"model": "scripted", "subscriptions": [light_cluster.subscribe(upstream)]}}
    tasks = [
        task("wrong", test=wrong, files=files),
        task("crashes", test="exit 1", files=files),
        task("same"),
    ]
    sweep = light_cluster.submit(
        tasks, {"right": {"agent": "code"}, "shouts": "echo OK > answer"}, models=models
    )
    before, asked = light_cluster.results(sweep), len(upstream.requests)
    for name in ("wrong", "crashes"):
        task(name, test=f"[ -e obsolete ] && rm answer; {WANTS_OK}", solve=f"{SOLVE}; rm obsolete")

    done = light_cluster.cli("regrade", sweep, tasks[0].parent, "--wait")
    assert done.returncode == 0, done.stderr
    rows = {(row.task, row.arm): row for row in light_cluster.results(done.stdout.strip())}
    assert {cell: (row.earlier_outcome, row.outcome) for cell, row in rows.items()} == {
        ("wrong", "right"): ("fail", "pass"),
        ("wrong", "shouts"): ("pass", "fail"),
        ("crashes", "right"): ("unscored", "pass"),
        ("crashes", "shouts"): ("unscored", "fail"),
        ("same", "right"): ("pass", "pass"),
        ("same", "shouts"): ("fail", "fail"),
    }
    mended = rows["wrong", "right"]
    assert (mended.model, mended.turns, mended.spent_tokens, len(upstream.requests)) == ("m", 2, 0, asked)
    assert {"transcript.md", "earlier-verifier.log", "verifier.log"} <= set(
        light_cluster.client.run(mended.run_id).artifacts
    )
    assert light_cluster.results(sweep) == before


@pytest.mark.long
def test_a_regrade_says_where_saved_work_cannot_reproduce_the_run(runyard, task, tmp_path):
    tasks = [task("outside", **OUTSIDE), task("reworded"), task("declared", **OUTSIDE, artifacts=["/opt"])]
    assert (
        runyard(
            "run", write_sweep(tmp_path, tasks, {"oracle": {"agent": "oracle"}, "nop": {"agent": "nop"}})
        ).returncode
        == 0
    )
    before = (tmp_path / "out/results.jsonl").read_text()
    task("outside", **OUTSIDE, files={"tests/new": ""})
    task("declared", **OUTSIDE, artifacts=["/opt"], files={"tests/new": ""})
    task("reworded", instruction="Something else.")
    done = runyard("regrade", "out", "sweep.json")
    assert done.returncode == 3, done.stderr
    rows = {
        (r["task"], r["arm"]): r
        for r in map(json.loads, (tmp_path / "out/regrade/results.jsonl").read_text().splitlines())
    }
    said = {
        cell: row["error"]["message"].partition(": ")[2][:26] if row["error"] else row["outcome"]
        for cell, row in rows.items()
    }
    assert said == {
        ("outside", "oracle"): "the earlier checks give it",
        ("outside", "nop"): "even the reference solutio",
        ("reworded", "oracle"): "the agent was given anothe",
        ("reworded", "nop"): "the agent was given anothe",
        ("declared", "oracle"): "pass",
        ("declared", "nop"): "fail",
    }
    with runyard("view", "out/regrade", "--no-browser", wait=False, stdout=subprocess.PIPE) as viewer:
        link = viewer.stdout.readline()
        viewer.terminate()
    assert f"/sweeps/{rows['declared', 'nop']['run_id'].partition('.')[0]}#" in link
    assert (rows["outside", "oracle"]["earlier_reward"], (tmp_path / "out/results.jsonl").read_text()) == (
        1,
        before,
    )
