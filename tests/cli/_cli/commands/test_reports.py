"""Early stopping, reports, comparisons and gates, as a user meets them."""

import json
import os
import pty
import subprocess

import pytest
from typer.testing import CliRunner

from runyard.main import app
from runyard_collector.files import write_rows
from runyard_core.errors import BadInput
from tests.collector.results import runs
from tests.rig.cluster import RUNYARD, clean_environment
from tests.rig.tasks import write_sweep

ARMS = {"oracle": {"agent": "oracle"}, "nop": {"agent": "nop"}}
TERMS = {"repetitions": 3, "early_stop": {"alpha": 0.4}, "scoring": {"weights": {"correctness": 1}}}


def runyard(*arguments, env=None):
    return CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)


@pytest.fixture
def tasks(task):
    return [task(f"t{number}", instruction=str(number)) for number in range(8)]


@pytest.fixture
def rows(tmp_path):
    def write(name, pattern, **fields):
        with (tmp_path / name).open("w") as file:
            write_rows(runs(pattern, **fields), file, "jsonl")
        return tmp_path / name

    return write


@pytest.mark.long
def test_a_run_that_stops_early_exits_0_stays_stopped_and_reports_the_same_offline(tasks, tmp_path):
    out = tmp_path / "out"
    command = [*RUNYARD, "run", write_sweep(tmp_path, tasks, ARMS, **TERMS), "--out", out, "--slots", "1"]
    env = clean_environment(
        RUNYARD_SANDBOX="bubblewrap", RUNYARD_CACHE_DIR=tmp_path / "cache", RUNYARD_MIN_FREE_DISK_MB=1
    )
    for _ in range(2):
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        assert "10 runs on 5 tasks, 0 unscored, 38 saved" in done.stdout
    for format in ("json", "md", "html"):
        assert runyard("report", out, "--format", format).stdout == (out / f"report.{format}").read_text()
    report = json.loads((out / "report.json").read_text())
    assert (report["partial"], report["answer"]["arm"], report["comparisons"][0]["test"]) == (
        False,
        "oracle",
        "e_process",
    )
    assert report["scoring"]["weights"]["correctness"] == 1


def test_a_servers_stopped_sweep_is_exported_compared_and_gated(light_cluster, tasks, tmp_path):
    cluster, client = light_cluster, light_cluster.client
    sweep = cluster.submit(tasks, ARMS, **TERMS)
    cluster.results(sweep)
    before = client.status(sweep), client.report(sweep)
    assert before[0].counts.saved == before[1].early_stop.saved > 24

    client.export(sweep, tmp_path / "export.tar.gz")
    client.delete(sweep)
    client.import_(tmp_path / "export.tar.gz")
    assert (client.retry(sweep), client.report(sweep)) == before

    other = cluster.submit(tasks[:1], ARMS)
    client.cancel(other)
    assert client.compare(sweep, sweep).headline == "No significant change"
    answer = cluster.http.get(f"/v1/sweeps/{sweep}/compare/{other}?fail_on_regression=true&arm=nop").json()
    assert (answer["b"]["sweep_id"], [check["name"] for check in answer["checks"]]) == (
        other,
        ["nop has not regressed"],
    )
    junit = cluster.http.get(f"/v1/sweeps/{sweep}/report?format=junit&min_pass_rate=1")
    assert (junit.headers["content-type"], "nop passes at least" in junit.text) == ("application/xml", True)

    env = {"RUNYARD_URL": cluster.url, "RUNYARD_TOKEN": cluster.token}
    assert runyard("report", sweep, "--baseline", "oracle", env=env).exit_code == 4
    assert runyard("compare", sweep, sweep, "--fail-on-regression", env=env).exit_code == 0
    (file := tmp_path / "scoring.yaml").write_text("scoring: {gate: 0}")
    rescored = json.loads(runyard("report", sweep, "--scoring", file, "--format", "json", env=env).stdout)
    assert ({cell["disqualified"] for cell in rescored["scoreboard"]}, rescored["partial"]) == (
        {False},
        False,
    )


@pytest.mark.parametrize(("pattern", "status"), [("P P P F", 0), ("P F", 4), ("P U", 3), ("U", 4)])
def test_the_gate_sets_the_exit_status_and_still_prints_the_report(rows, pattern, status):
    done = runyard("report", rows("rows.jsonl", pattern), "--min-pass-rate", 0.75)
    assert (done.exit_code, "## Gate" in done.stdout, "gate failed" in done.stderr) == (
        status,
        True,
        status == 4,
    )


def test_two_output_folders_are_compared(rows, tmp_path):
    for name, outcomes in (("good", "P " * 8), ("bad", "F " * 8)):
        (tmp_path / name).mkdir()
        rows(f"{name}/results.jsonl", outcomes)
    assert "a / m regressed" in runyard("compare", tmp_path / "good", tmp_path / "bad").stdout


def test_a_regression_fails_only_a_comparison_that_asks(rows):
    good, bad = rows("good.jsonl", "P " * 8), rows("bad.jsonl", "F " * 8)
    assert "a / m regressed" in runyard("compare", good, bad).stdout
    assert runyard("compare", good, bad).exit_code == 0
    assert [
        runyard("compare", *pair, "--fail-on-regression").exit_code for pair in ((good, bad), (bad, good))
    ] == [4, 0]


@pytest.mark.parametrize("rate", ["80", "nan", "-1"])
def test_a_minimum_that_is_no_rate_is_refused(rows, rate):
    done = runyard("report", rows("rows.jsonl", "P"), "--min-pass-rate", rate)
    assert (done.exit_code, "such as 0.8" in done.stderr) == (2, True)


def test_rows_are_scored_by_a_sweep_files_weights_and_its_mistakes_are_located(rows, tmp_path):
    (file := tmp_path / "sweep.yaml").write_text("name: x\nscoring:\n  gate: 0.2")
    command = ["report", rows("rows.jsonl", "F", reward=0.3), "--scoring", file, "--format", "json"]
    assert json.loads(runyard(*command).stdout)["scoreboard"][0]["rank"] == 1
    file.write_text("name: x\nscoring:\n  gates: 0.2")
    with pytest.raises(BadInput, match=r'sweep\.yaml:3: scoring\.gates: .*did you mean "gate"'):
        runyard(*command)


@pytest.mark.parametrize("beside", ["[1", '{"name": "other", "provenance": {"sweep_id": "abc"}}'])
def test_a_report_json_that_is_not_the_rows_own_is_not_read(rows, tmp_path, beside):
    (tmp_path / "report.json").write_text(beside)
    assert runyard("report", rows("results.jsonl", "P")).stdout.startswith("# Report\n")


def test_a_terminal_gets_the_short_answer_and_a_pipe_gets_markdown(rows):
    command = [*RUNYARD, "report", rows("rows.jsonl", "P F"), "--min-pass-rate", "0.9"]
    reader, terminal = pty.openpty()
    with os.fdopen(reader, "rb", buffering=0) as screen, os.fdopen(terminal, "wb") as stdout:
        status = subprocess.run(command, stdout=stdout, env=clean_environment(), check=False).returncode
        shown = screen.read(65536).decode()
    assert (status, "Gate failed" in shown, "Next:" in shown, "##" in shown) == (4, True, True, False)
    assert runyard(*command[len(RUNYARD) :]).stdout.startswith("# Report\n")
    with pytest.raises(BadInput, match="--details is only for --format text"):
        runyard(*command[len(RUNYARD) :], "--details", "--format", "json")


def test_a_comparison_as_text_ends_with_the_tasks_to_read(rows):
    good, bad = rows("good.jsonl", "P " * 9), rows("bad.jsonl", "F " * 8 + "U")
    done = runyard("compare", good, bad, "--fail-on-regression", "--format", "text")
    text = " ".join(done.stdout.split())
    assert (done.exit_code, done.stdout.count("\n─")) == (4, 1)
    assert "a / m regressed. a / m went from 100.0% to 0.0% on 8 tasks." in text
    assert "Unscored in B, and not counted: 1 run of a / m" in text
    assert text.endswith("Next: Read the runs of the tasks that got worse: t0, t1, t2, t3, t4 and 3 more.")
    assert "Worse in B" in runyard("compare", good, bad, "--details").stdout


@pytest.mark.parametrize(("pattern", "status"), [("P", 3), ("", 4)])
def test_a_run_that_the_first_release_left_unfinished_is_partial(rows, tmp_path, pattern, status):
    (tmp_path / ".runyard").mkdir()
    (tmp_path / ".runyard/sweep").write_text("abc")
    rows("results.jsonl", pattern, run_id="abc.def")
    done = runyard("report", tmp_path, "--min-pass-rate", 0.9)
    assert (done.exit_code, "partial: the sweep was interrupted" in done.stdout) == (status, True)


@pytest.mark.parametrize(
    "command", ["report out", "results out", "logs out", "scan out", "shell out", "compare out after"]
)
def test_a_missing_folder_is_not_taken_for_an_id_on_a_server(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=r"^out\b"):
        runyard(*command.split())


def test_retry_of_a_folder_points_to_run(tmp_path):
    with pytest.raises(BadInput, match="repeat the same `runyard run`"):
        runyard("retry", tmp_path)
