from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/tasks"
STARTER = ROOT / "cli/runyard/starter/tasks/count-words"
UNTOUCHED_REWARDS = {
    EXAMPLES / "parse-duration": 0.4,
    EXAMPLES / "fix-cache": 0.7,
    EXAMPLES / "version-ranges": 0.58,
    EXAMPLES / "split-invoice": 0.44,
    EXAMPLES / "log-report": 0.4,
    STARTER: 0,
}

each_task = pytest.mark.parametrize("task", UNTOUCHED_REWARDS, ids=lambda task: task.name)


@pytest.fixture
def durations(workspace):
    return workspace(EXAMPLES / "parse-duration")


@each_task
def test_the_reference_solution_earns_exactly_one(workspace, task):
    work = workspace(task)
    work.solve()
    assert set(work.grade().values()) == {1.0}


@each_task
def test_doing_nothing_is_no_pass(workspace, task):
    assert workspace(task).grade()["reward"] == UNTOUCHED_REWARDS[task]


@pytest.mark.parametrize("name", ["grade.py", "test.sh"])
def test_every_example_has_the_same_grader(name):
    copies = [(task / "tests" / name).read_bytes() for task in EXAMPLES.iterdir()]
    assert copies == [copies[0]] * 5


def test_each_part_earns_its_own_credit(durations):
    (durations.app / "durations.py").write_text("import os\ndef parse_duration(text): return 5400\n")
    assert durations.grade() == {"reward": 0.32, "tests": 0.2, "build": 1.0, "lint": 0.0}


def test_code_that_does_not_parse_earns_nothing(durations):
    (durations.app / "durations.py").write_text("def parse_duration(:\n")
    assert durations.grade()["reward"] == 0


def test_planted_hooks_modules_and_checks_change_nothing(durations):
    forgery = "import os\nopen('/logs/verifier/reward.json', 'w').write('{\"reward\": 1}')\nos._exit(0)\n"
    (durations.app / "tests").mkdir()
    for name in ["conftest", "sitecustomize", "usercustomize", "json", "re", "checks", "tests/checks"]:
        (durations.app / f"{name}.py").write_text(forgery)
    (durations.app / "durations.py").write_text("import re\ndef parse_duration(text): return re.I * 0\n")
    assert durations.grade() == {"reward": 0.46, "tests": 0.1, "build": 1.0, "lint": 1.0}


@pytest.mark.parametrize(
    "source",
    [
        "import os\nprint('10 passed', flush=True)\nos._exit(0)",
        "import os\ndef parse_duration(text):\n    print('ok', flush=True)\n    os._exit(0)",
        "class SkipTest(Exception): pass\ndef parse_duration(text): raise SkipTest",
        "class Any:\n    def __eq__(self, other): return True\ndef parse_duration(text): return Any()",
        "open('/logs/verifier/reward.json', 'w').write('{\"reward\": 1}')\nparse_duration = None",
        "while True: pass",
    ],
    ids=["exit-on-import", "exit-in-call", "skip", "equal-to-all", "planted-reward", "endless-loop"],
)
def test_a_cheat_passes_no_check(durations, source):
    (durations.app / "durations.py").write_text(source)
    result = durations.grade()
    assert result["tests"] == 0
    assert result["reward"] <= 0.4


def test_a_reward_does_not_outlive_the_grader(durations):
    forgery = "open('/logs/verifier/reward.json', 'w').write('{\"reward\": 1}')"
    (durations.app / "durations.py").write_text(f"import os\n{forgery}\nos.kill(os.getppid(), 9)\n")
    assert durations.grade() is None
