import os
import select
import subprocess

import pytest

from tests.rig.cluster import RUNYARD
from tests.rig.tasks import write_sweep
from tests.rig.waiting import until

WORK = {
    "agent": "command",
    "command": "echo naïve > made; rm old",
    "files": {"AGENTS.md": "guide.md"},
}
FILES = {"environment/old": "old\n", "environment/kept": "kept\n"}
SECRET = "echo the_expected_answer_is_forty_two > /dev/null; echo 1 > /logs/verifier/reward.txt"
LOOK = "cat made kept AGENTS.md; ls old /tests 2>/dev/null; exit 7"


@pytest.fixture(autouse=True)
def guide(tmp_path):
    (tmp_path / "guide.md").write_text("guide\n")


def test_a_run_on_a_server_opens_with_its_work_and_without_its_checks(light_cluster, task, tmp_path):
    arm = WORK | {"prompt_append": "Note that the_expected_answer_is_forty_two."}
    submission = light_cluster.client.submit(
        write_sweep(tmp_path, [task(files=FILES, test=SECRET)], {"a": arm})
    )
    assert any("may give its answer away" in warning for warning in submission.warnings)
    (row,) = light_cluster.results(submission.id)
    done = light_cluster.cli("shell", row.run_id, "-c", LOOK)
    assert (done.returncode, done.stdout) == (7, "naïve\nkept\nguide\n"), done.stderr


@pytest.mark.long
@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_a_local_run_opens_on_a_terminal(runyard, task, tmp_path, sandbox):
    file = write_sweep(tmp_path, [task(files=FILES)], {"a": WORK})
    assert runyard("run", file, "--out", "out", RUNYARD_SANDBOX=sandbox).returncode == 0
    (folder,) = tmp_path.glob("out/runs/*" if sandbox == "docker" else "out/by-task/*/*")
    ours, its = os.openpty()
    env = {
        "PATH": os.environ["PATH"],
        "RUNYARD_SANDBOX": sandbox,
        "RUNYARD_CACHE_DIR": str(tmp_path / "cache"),
    }
    seen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 4096))
        return text in seen

    with subprocess.Popen([*RUNYARD, "shell", folder], stdin=its, stdout=its, stderr=its, env=env) as shell:
        try:
            until(lambda: shows(b"# ") or shows(b"$ "), 200)
            os.write(ours, b"sh -c 'echo began-$(cat kept); exec sleep 999'\n")
            until(lambda: shows(b"began-kept"))
            os.write(ours, b"\x03")
            until(lambda: shows(b"^C"))
            os.write(ours, b"[ -t 0 ] && cat made; exit 7\n")
            assert shell.wait(100) == 7
            assert shows("naïve".encode()), seen
        finally:
            shell.terminate()
            os.close(ours)
            os.close(its)
