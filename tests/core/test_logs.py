import json
import subprocess
import sys

PROGRAM = """
import structlog
from runyard_core import logs
logs.configure("info")
for error in ("refused", "refused", "reset", "refused"):
    structlog.get_logger("runyard").warning("waiting for Redis", error=error)
    structlog.get_logger("runyard").info("attempt started")
"""


def test_a_wait_is_not_logged_again_and_again_but_other_events_are():
    said = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True).stderr
    errors = [json.loads(line).get("error") for line in said.splitlines()]
    assert errors == ["refused", None, None, "reset", None, None]
