"""`results` and `logs` on the folder of a run."""

import io

import pyarrow.parquet
import pytest
from typer.testing import CliRunner

from runyard.main import app
from runyard_collector.files import row_lines
from runyard_core.errors import BadInput
from tests.collector.results import row
from tests.rig.tasks import write_files


def runyard(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def out(tmp_path):
    rows = [
        row(run_id="s.1", flags=["tests_changed"]),
        row("fail", run_id="s.2", arm="b"),
        row("unscored", run_id="s.3", arm="b", task="u"),
    ]
    files = {
        "runs/s.1/transcript.md": "one\x1b\n",
        "runs/s.2/agent.log": "two\n",
        "runs/s.2/summary.json": "{}",
    }
    write_files(tmp_path, files | {"results.jsonl": "".join(row_lines(rows, "jsonl"))})
    return tmp_path


def test_a_folder_s_rows_are_filtered_and_written_as_parquet(out):
    done = runyard("results", out, "--format", "parquet", "--arm", "b", "--task", "t*")
    assert pyarrow.parquet.read_table(io.BytesIO(done.stdout_bytes))["run_id"].to_pylist() == ["s.2"]
    with pytest.raises(BadInput, match='arm: unknown value "c"; choose from a, b'):
        runyard("results", out, "--arm", "c")
    done = runyard("results", out, "--flag", "test_changed")
    assert (done.stdout, 'did you mean "tests_changed"?' in done.stderr) == ("", True)


def test_a_log_is_read_from_a_folder(out):
    assert runyard("logs", out, "--arm", "a").stdout == "one\n"
    assert runyard("logs", out / "runs/s.2").stdout == "two\n"
    for arguments, message in [
        ([out], r"3 runs match; choose one with --task \(t, u\) and --arm \(a, b\)"),
        ([out, "--task", "u"], "this run has no transcript or output"),
        ([out, "--task", "u", "--arm", "a"], "no run with a result matches"),
        ([out / "runs"], "holds no run"),
        ([out, "--follow"], "remove --follow"),
        (["3f9c2a71b0de.1", "--arm", "a"], "only for a folder"),
    ]:
        with pytest.raises(BadInput, match=message):
            runyard("logs", *arguments)
