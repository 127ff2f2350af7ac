"""Grades /app by checks.py: tests 0.6 by the share passed, build 0.2, lint 0.2.

The solution never runs in this process. Each check runs in a child that is not told the expected
value and has to hand one back, so exiting early, skipping or printing a verdict earns nothing.
"""

import ast
import contextlib
import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

APP = Path("/app")
REWARD = Path("/logs/verifier/reward.json")

# The CPU limit ends a busy loop soon, without failing correct work on a loaded host.
# The solution comes last on the path, so that it cannot shadow the standard library.
CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
folder, answer, setup, expression = sys.argv[1:]
sys.path.append(folder)
scope = {}
exec(setup, scope)
try:
    outcome = ("returned", eval(expression, scope))
except Exception as error:
    outcome = ("raised", [kind.__name__ for kind in type(error).__mro__])
with open(answer, "w", encoding="utf-8") as file:
    file.write(repr(outcome))
"""


def evaluate(folder: Path, setup: str, expression: str) -> tuple:
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "answer")
        command = [sys.executable, "-I", "-S", "-B", "-c", CHILD, folder, answer, setup, expression]
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        with subprocess.Popen(command, cwd=scratch, start_new_session=True, **quiet) as child:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(timeout=10)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        try:
            how, value = ast.literal_eval(answer.read_text("utf-8"))
        except (OSError, SyntaxError, TypeError, ValueError):
            return "gave no plain value", None
        return how, value


def passes(folder: Path, setup: str, expression: str, expected: object) -> bool:
    how, value = evaluate(folder, setup, expression)
    if isinstance(expected, type):
        passed = how == "raised" and isinstance(value, list) and expected.__name__ in value
    else:
        passed = how == "returned" and value == expected
    print(f"ok    {expression}" if passed else f"FAIL  {expression}: {how} {value!r:.200}")
    return passed


def lint(path: Path) -> list[str]:
    try:
        source = path.read_text("utf-8")
        nodes = list(ast.walk(ast.parse(source)))
    except (OSError, SyntaxError, ValueError) as error:
        return [f"unreadable: {error}"]
    problems = [f"line {n} is too long" for n, line in enumerate(source.splitlines(), 1) if len(line) > 110]
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)) and getattr(node, "module", "") != "__future__":
            names = [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
            problems += [f"{name} is imported and not used" for name in names if name not in used]
        elif isinstance(node, ast.ExceptHandler) and node.type is None:
            problems.append(f"line {node.lineno} has a bare except")
        elif isinstance(node, ast.FunctionDef) and node.end_lineno - node.lineno >= 25:
            problems.append(f"{node.name} is longer than 25 lines")
    return problems


def main() -> None:
    task = runpy.run_path(str(Path(__file__).with_name("checks.py")))
    setup, checks = task["SETUP"], task["CHECKS"]
    problems = [f"lint  {name}: {problem}" for name in task["SOURCES"] for problem in lint(APP / name)]
    with tempfile.TemporaryDirectory() as scratch:
        # Only sources are copied, so stale or planted byte code cannot stand in for them.
        folder = Path(scratch)
        for source in APP.rglob("*.py"):
            copy = folder / source.relative_to(APP)
            with contextlib.suppress(OSError):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
        builds = passes(folder, setup, "'imports'", "imports")
        passed = sum(passes(folder, setup, *check) for check in checks) if builds else 0
    print(*problems, sep="\n")
    parts = {"tests": passed / len(checks), "build": float(builds), "lint": float(not problems)}
    reward = round(0.6 * parts["tests"] + 0.2 * parts["build"] + 0.2 * parts["lint"], 6)
    REWARD.unlink(missing_ok=True)
    REWARD.write_text(json.dumps({"reward": reward, **parts}))


if __name__ == "__main__":
    main()
