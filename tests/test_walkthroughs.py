"""The shell blocks of the manual's walk-throughs run as they stand, but for their ports."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runyard._runtime.addresses import free_port
from tests.manual import ROOT, examples, typed
from tests.rig.cluster import clean_environment

TUTORIAL = "docs/tutorial.md"
GREET = "```bash\necho 'echo \"Hello, $1!\"' > greet.sh\n```"


@pytest.fixture
def reader(tmp_path):
    """The environment of someone with an empty home, and Runyard on the path."""
    real_home = {
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"),
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", Path.home() / ".config"),
    }
    return clean_environment(
        HOME=tmp_path,
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        RUNYARD_CACHE_DIR=tmp_path / "cache",
        RUNYARD_SANDBOX="bubblewrap",
        RUNYARD_MIN_FREE_DISK_MB=1,
        **real_home,  # pip's index and cache
    )


def on_free_ports(blocks):
    api, metrics, provider = free_port(), free_port(), free_port()
    serve = f"runyard serve --port {api} --metrics-port {metrics}"
    ports = {"8700": str(api), "8701": str(provider), "runyard serve": serve}
    return [re.sub("|".join(ports), lambda found: ports[found[0]], block) for block in blocks]


def outcomes(results):
    rows = map(json.loads, results.read_text().splitlines())
    return sorted((row["arm"], row["outcome"], row["false_success"]) for row in rows)


def test_the_tutorials_first_sweep_has_three_passes_and_a_false_success(reader, tmp_path):
    typed(examples(TUTORIAL, "sh", "A first sweep"), tmp_path, reader)
    out = tmp_path / "my-sweep/out"
    assert outcomes(out / "results.jsonl") == [
        ("code", "fail", True),
        ("code", "pass", False),
        *[("tools", "pass", False)] * 2,
    ]
    assert (out / "report.html").is_file()
    assert len(list(out.glob("runs/*/transcript.md"))) == 4


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_whole_tutorial_runs_on_what_pip_installs(reader, provider, tmp_path):
    checkout = tmp_path / "checkout"
    for file in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (checkout / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, checkout / file, follow_symlinks=False)
    model = provider(GREET, "Done.", api_key="a-key-for-tests")
    reader |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "a-key-for-tests", "RUNYARD_SANDBOX": "docker"}
    blocks = [*on_free_ports(examples(TUTORIAL, "sh")), "command -v runyard\n"]

    printed = typed(blocks, checkout, reader)

    assert printed.endswith(f"{tmp_path}/runyard-env/bin/runyard\n")
    assert "ok      greet" in printed
    assert outcomes(tmp_path / "my-sweep/out-real/results.jsonl") == [
        *[("careful", "pass", False)] * 2,
        *[("plain", "pass", False)] * 2,
    ]
    assert [(request.model, request.status) for request in model.requests] == [("gpt-5.6-sol", 200)] * 8
    assert "4/4 done, 3 passed, 1 failed" in printed.split("out-real")[-1]
    assert "worker stopped" in (tmp_path / "my-sweep/worker.log").read_text()
