import gzip
import json
import sys

import pytest

from runyard import BadInput
from runyard._files.sweep_file import load_sweep
from runyard_core.tasks.formats.registry import read_instruction
from runyard_core.tasks.formats.swebench import read_instance
from tests.rig.swebench_rows import TEST_PATCH, as_parquet, import_row, import_source, row, write_rows
from tests.rig.tasks import write_sweep

ROWS = [row(), row(instance_id="Demo__calc-2", problem_statement="Größe\u2028two", difficulty="<15 min fix")]
NOP = {"nop": {"agent": "nop"}}


def as_lines(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows).encode()


def imported(content, tmp_path):
    (tmp_path / "rows").write_bytes(content)
    return import_source("rows", tmp_path)


def problems(tasks, tmp_path):
    found = [problem for task in tasks for problem in getattr(task, "problems", [])]
    return [str(problem).removeprefix(f"{tmp_path}/") for problem in found]


def test_a_row_becomes_a_task_that_shows_only_its_problem_statement(tmp_path):
    found = import_row(row(difficulty="1-4 hours"), tmp_path)
    task = found.task
    assert read_instruction(found.folder, task) == row()["problem_statement"].encode()
    assert (task.name, task.bucket, task.tags) == ("Demo__calc-1", "1-4 hours", ["Demo/calc"])
    assert (task.isolation, task.git_history, task.starting_files, task.setup) == (
        "patch",
        "prune",
        None,
        None,
    )
    assert (found.folder / task.gold_patch).read_text() == row()["patch"]


@pytest.mark.parametrize(
    ("family", "image", "platform", "workdir", "timeout_s"),
    [
        ("swebench", "swebench/sweb.eval.x86_64.demo_1776_calc-1:latest", "linux/amd64", "/testbed", 1800),
        ("live", "starryzhang/sweb.eval.x86_64.demo_1776_calc-1:latest", "linux/amd64", "/testbed", 9000),
        ("rebench", "swerebench/sweb.eval.x86_64.demo_1776_calc-1:latest", "linux/amd64", "/testbed", 1800),
        ("rebench_v2", "swerebenchv2/demo-calc:1-abc", None, "/calc", 1800),
    ],
)
def test_each_family_has_its_image_folder_and_time(tmp_path, family, image, platform, workdir, timeout_s):
    found = import_row(row(family), tmp_path)
    task = found.task
    assert read_instance(found.folder).family == family
    assert (task.image, task.platform, task.workdir, task.verifier_timeout_s) == (
        image,
        platform,
        workdir,
        timeout_s,
    )


def test_a_digest_follows_only_what_the_task_uses(tmp_path):
    assert (
        import_row(row(), tmp_path).digest
        == "sha256:e676ca043298ed470d61145b39716cbbf671c8b9e66ab4fee8a6cefe89a5095a"
    )
    same = row(hints_text="other", created_at=5, FAIL_TO_PASS='["sum"]', image_assets=None)
    assert import_row(same, tmp_path).digest == import_row(row(), tmp_path).digest
    assert import_row(row(PASS_TO_PASS=[]), tmp_path).digest != import_row(row(), tmp_path).digest


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + as_lines(ROWS, ensure_ascii=False).replace(b"\n", b"\r\n\r\n"),
        gzip.compress(as_lines(ROWS)),
        json.dumps(ROWS).encode(),
        json.dumps(ROWS, indent=2).encode(),
        as_lines(ROWS, indent=2),
        as_parquet(ROWS),
    ],
    ids=["Windows", "gzip", "list", "indented list", "jq", "Parquet"],
)
def test_every_form_of_a_file_gives_the_same_tasks(tmp_path, light_cluster, content):
    expected = [import_row(row, tmp_path).digest for row in ROWS]
    assert [task.digest for task in imported(content, tmp_path)] == expected
    uploaded = light_cluster.http.post("/v1/tasks", content=content).json()
    assert [task["digest"] for task in uploaded["tasks"]] == expected


def test_one_table_may_hold_several_families(tmp_path):
    rows = [row(family, instance_id=family) for family in ("swebench", "live", "rebench")]
    assert [task.digest for task in imported(as_parquet(rows), tmp_path)] == [
        import_row(row, tmp_path).digest for row in rows
    ]


OLD = {"image": None, "eval_script": None, "log_parser": None, "eval_type": None}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"instance_id": "cut', "not valid JSON"),
        ("[1]", "expected an object"),
        (row(problem_statement=None), "problem_statement: is required"),
        (row(problem_statement=" \n"), "problem_statement: is empty"),
        (row(problem_statement="\ud800"), "problem_statement: "),
        (row(instance_id="../up"), "instance_id: expected letters, digits"),
        (row(instance_id="first"), "instance_id: first is also at rows.jsonl:1; remove one"),
        (row(FAIL_TO_PASS="sum"), "FAIL_TO_PASS: is text that is not valid JSON"),
        (row(PASS_TO_PASS=["a", 3]), "PASS_TO_PASS.1: expected text"),
        (row(FAIL_TO_PASS=[], PASS_TO_PASS="[]"), "FAIL_TO_PASS and PASS_TO_PASS are both empty"),
        (row(image="two words"), "image: expected the name of an image"),
        (row(eval_script=None), "eval_script: is required"),
        (row(eval_script="pytest"), "eval_script: never prints '>>>>> Start Test Output'"),
        (row(eval_type="pass_only"), "eval_type: Input should be"),
        (row(log_parser="parse_log_pytset"), 'log_parser: Runyard has no parser "parse_log_pytset" for such rows; did you mean "parse_log_pytest"'),
        (row(log_parser="parse_log_jekyll"), 'log_parser: Runyard has no parser "parse_log_jekyll"'),
        (row(image_assets='{"problem_statement": ["a.png"]}'), "image_assets: Runyard does not fetch the pictures"),
        (row("live", log_parser="jest"), 'log_parser: Runyard has no parser "jest"'),
        (row("live", test_patch="nothing"), "test_patch: changes no file"),
        (row("live", docker_image="a/sweb.eval.win.b"), "docker_image: is a Windows image"),
        (row("rebench", install_config={"log_parser": "parse_log_pytest"}), "install_config.test_cmd: is required"),
        (row("rebench_v2", install_config={"test_cmd": "a", "log_parser": "parse_log_r"}), 'install_config.log_parser: Runyard has no parser "parse_log_r"'),
        (row(**OLD), "this row lacks image, eval_script, log_parser and eval_type, as all did before swebench 5; fetch"),
        (row(**OLD, dockerhub_tag="a"), "this is a row of SWE-bench Pro, whose test scripts and parsers are not in its rows; run"),
        (row(**OLD, image_name="a"), "this is a row of SWE-smith, whose test commands and parsers are not in its rows; run"),
        ({"instance_id": "a", "model_patch": ""}, "this is a prediction"),
    ],
)  # fmt: skip
def test_a_malformed_row_gets_its_file_line_and_field(tmp_path, bad, message):
    file = write_rows(tmp_path / "rows.jsonl", row(instance_id="first"), "", bad, row(instance_id="last"))
    first, broken, last = import_source(file, tmp_path)
    assert (first.task.name, last.task.name) == ("first", "last")
    (problem,) = problems([broken], tmp_path)
    assert problem.startswith(f"rows.jsonl:3: {message}")
    assert broken.set_aside().reason == problem


@pytest.mark.parametrize("first", ["# a comment", "[1]", '{"cut'])
def test_a_malformed_first_line_does_not_lose_the_others(tmp_path, first):
    broken, found = import_source(write_rows(tmp_path / "rows.jsonl", first, row()), tmp_path)
    assert (broken.name, found.task.name) == ("rows.jsonl:1", "Demo__calc-1")


def test_a_row_of_a_list_or_a_table_gets_its_place_too(tmp_path):
    rows = [row(), row(instance_id="b", image=None)]
    listed = f"[\n{json.dumps(rows[0])},\n\n{json.dumps(rows[1])}\n]".encode()
    assert problems(imported(listed, tmp_path), tmp_path) == ["rows:4: image: is required; add it"]
    assert problems(imported(as_parquet(rows), tmp_path), tmp_path) == [
        "rows: row 2: image: is required; add it"
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n", "holds no rows"),
        (b"[]", "holds no rows"),
        (as_lines(ROWS).decode().encode("utf-16"), "rows:1: not UTF-8 text; save it as UTF-8"),
        (json.dumps(ROWS).encode()[:-1], "never closed"),
        (json.dumps(ROWS, indent=1).encode()[:30], "rows:3: not valid JSON"),
        (as_parquet(ROWS)[:-20], "not a whole Parquet file"),
        (gzip.compress(as_lines(ROWS))[:-20], "cannot be read"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"instance_id,problem_statement\na,b\n", "not JSON Lines, JSON or Parquet"),
    ],
)
def test_a_damaged_file_is_refused_whole(tmp_path, content, message):
    with pytest.raises(BadInput, match=message):
        imported(content, tmp_path)


@pytest.mark.parametrize(("source", "module"), [("rows", "pyarrow.parquet"), ("hf://a/b", "huggingface_hub")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, source, module):
    (tmp_path / "rows").write_bytes(as_parquet(ROWS))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BadInput, match=rf"needs {module.split('.')[0]}; .* extra `swebench`"):
        import_source(source, tmp_path)


def test_patches_keep_their_line_endings(tmp_path):
    patch = TEST_PATCH.replace("\n", "\r\n")
    found = import_row(
        row(patch=patch, eval_script=row()["eval_script"].replace(TEST_PATCH, patch)), tmp_path
    )
    assert patch.encode() in (found.folder / "tests/eval.sh").read_bytes()
    assert (found.folder / found.task.gold_patch).read_bytes() == patch.encode()


def test_a_row_without_a_patch_has_no_solution(tmp_path):
    task = import_row(row(patch=""), tmp_path).task
    assert (task.has_solution, task.gold_patch) == (False, None)


def test_a_sweep_selects_rows_and_sets_a_malformed_one_aside(tmp_path):
    file = write_rows(tmp_path / "rows.jsonl", *ROWS, row(instance_id="Other__x-1", image=None), "{")

    def load(**terms):
        with load_sweep(write_sweep(tmp_path, [f"swebench:{file}"], NOP, **terms)) as loaded:
            return [task.name for task in loaded.request.tasks], [
                each.task for each in loaded.request.set_aside
            ]

    with pytest.raises(BadInput, match=r"(?s)2 of 4 tasks cannot be run; .*skip_broken.*rows.jsonl:3: image"):
        load()
    assert load(skip_broken=True) == (["Demo__calc-1", "Demo__calc-2"], ["Other__x-1", "rows.jsonl:4"])
    assert load(select={"names": ["Demo__*"], "exclude": ["*-1"]}) == (["Demo__calc-2"], [])
    assert load(select={"names": ["Demo__*"], "tags": ["<15 min fix"]}) == (["Demo__calc-2"], [])
    assert len(load(select={"names": ["Demo__*"], "sample": 1})[0]) == 1


def test_an_upload_names_a_malformed_row_or_sets_it_aside(light_cluster):
    content, reason = (
        as_lines([row(), row(instance_id="b", image=None)]),
        "upload:2: image: is required; add it",
    )
    refused = light_cluster.http.post("/v1/tasks", content=content)
    assert (refused.status_code, refused.json()["detail"]) == (422, reason)
    stored = light_cluster.http.post("/v1/tasks?skip_broken=true", content=content).json()
    assert (len(stored["tasks"]), stored["broken"]) == (1, [{"task": "b", "reason": reason}])


def test_a_refusal_names_the_row_and_no_temporary_folder(runyard, tmp_path):
    write_rows(tmp_path / "rows.jsonl", row())
    write_sweep(tmp_path, ["swebench:rows.jsonl"], NOP).rename(tmp_path / "sweep.yaml")
    refused = runyard("run", "sweep.yaml", "--out", "out")
    assert refused.returncode == 2
    assert "rows.jsonl:1: needs a container image" in refused.stderr
