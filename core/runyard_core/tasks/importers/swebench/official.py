"""The rows of SWE-bench since version 5, which name their image and carry their eval script."""

from typing import Annotated, Any, Literal

from pydantic import ValidationInfo, field_validator

from runyard_core.tasks.formats.swebench import END_MARKER, EVAL_SCRIPT, EXIT_MARKER, START_MARKER, Instance
from runyard_core.tasks.importers.swebench.row import MAY_BE_JSON, FamilyRow, Filled, Image, known_parser
from runyard_core.tasks.log_parsers.registry import BY_INSTANCE, PREFIX

_HEADER = ["#!/bin/bash", "set -uxo pipefail"]
# It is only for the record, and prints the whole repository if that has one commit.
_SHORTENED = {"git show": "git show | head -c 65536; echo"}


class OfficialRow(FamilyRow):
    """A row of SWE-bench Verified, Lite or Multilingual, which has the column `eval_script`.

    Its image is `image`, and its tests may take 30 minutes. Runyard has every log parser that these rows
    name. The output of the script's `git show` is cut to 64 KB.

    A row of your own needs these columns, and `patch` if the task is to have a reference solution. The image
    has the repository in `/testbed`, and the script prints the two markers around its tests' output.

    ```yaml
    instance_id: calc__calc-1
    problem_statement: add() subtracts.
    image: calc-tests:1
    eval_script: |
      cd /testbed
      echo '>>>>> Start Test Output'
      pytest -rA tests
      echo '>>>>> End Test Output'
    log_parser: parse_log_pytest
    eval_type: pass_and_fail
    FAIL_TO_PASS: [tests/test_calc.py::test_add]
    PASS_TO_PASS: []
    ```

    That is shown as YAML for reading. In the file, each row is one line of JSON.
    """

    family = "swebench"

    image_assets: Annotated[dict[str, Any], MAY_BE_JSON] = {}
    image: Image
    eval_script: Filled
    log_parser: Filled
    eval_type: Literal["pass_and_fail", "fail_only"]

    @field_validator("eval_script")
    @classmethod
    def _has_markers(cls, script: str) -> str:
        if missing := [marker for marker in (START_MARKER, END_MARKER) if marker not in script]:
            raise ValueError(f"never prints '{missing[0]}', so no patch could pass; add it")
        if script.partition("\n")[0].endswith("\r"):
            raise ValueError("has Windows line endings, which bash cannot run; replace \\r\\n with \\n")
        return script

    @field_validator("log_parser")
    @classmethod
    def _known_parser(cls, name: str, info: ValidationInfo) -> str:
        number = info.data.get("instance_id", "").rpartition("-")[2]
        return known_parser(BY_INSTANCE.get(name.removeprefix(PREFIX), {}).get(number, name), cls.family)

    @field_validator("image_assets")
    @classmethod
    def _has_no_pictures(cls, assets: dict[str, Any]) -> dict[str, Any]:
        if any(assets.values()):
            remedy = "run SWE-bench Multimodal with its own harness"
            raise ValueError(f"Runyard does not fetch the pictures of a problem or its tests; {remedy}")
        return assets

    def instance(self) -> Instance:
        fail_only = self.eval_type == "fail_only"
        return self._instance(self.image, user="0", log_parser=self.log_parser, fail_only=fail_only)

    def test_files(self) -> dict[str, str]:
        """As the official harness does, make the script also print the exit status of its tests."""
        lines = [_SHORTENED.get(line, line) for line in self.eval_script.strip().split("\n")]
        lines = [line for line in lines if line not in _HEADER]
        end = next(index for index, line in enumerate(lines) if END_MARKER in line)
        lines[end : end + 1] = ["tests_status=$?", lines[end], f'echo "{EXIT_MARKER}: $tests_status"']
        return {EVAL_SCRIPT: "\n".join([*_HEADER, *lines, ""])}
