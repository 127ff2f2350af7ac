"""Reads single-step Harbor tasks, Runyard's native format."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from runyard_core.documents import problems_of, read_text
from runyard_core.errors import BadInput, Location, Problem
from runyard_core.tasks.harbor_config import Config
from runyard_core.tasks.model import Healthcheck, Task

_CANARY = re.compile(rb"(?:[ \t]*(?:#[^\n]*canary[^\n]*|<!--[^\n]*canary[^\n]*-->\s*?)(?:\n|\Z))+", re.I)
_UTF8_BOM = b"\xef\xbb\xbf"
SCRIPTS = ("tests/test.sh", "solution/solve.sh")


def is_task(folder: Path) -> bool:
    return (folder / "task.toml").is_file()


def read_instruction(folder: Path) -> bytes:
    """The instruction, byte for byte, less the canary lines that mark it for training corpora."""
    text = (folder / "instruction.md").read_bytes().removeprefix(_UTF8_BOM)
    if canary := _CANARY.match(text):
        return re.sub(rb"\A(?:[ \t\r]*\n)+", b"", text[canary.end() :])
    return text


def unix_script(script: bytes) -> bytes:
    """A shell script as it would be had it not been saved on Windows."""
    script = script.removeprefix(_UTF8_BOM)
    return script.replace(b"\r\n", b"\n") if script.split(b"\n", 1)[0].endswith(b"\r") else script


def read_task(folder: Path, name: str) -> Task:
    """Raises BadInput for a broken task, and for one that asks for what Runyard cannot honour."""
    file = folder / "task.toml"
    text = read_text(file)

    def at(problem: Problem) -> Problem:
        return Problem(problem.message, problem.location, f"{file}:{_line_of(problem.location, text)}")

    try:
        config = Config.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise BadInput(Problem(f"broken TOML: {error}", source=f"{file}:{line[1] if line else 1}")) from None
    except ValidationError as error:
        raise BadInput(*map(at, problems_of(error.errors()))) from None
    if problems := [*map(at, _unsupported(config))] or [*_missing_files(folder, config)]:
        raise BadInput(*problems)

    environment, check = config.environment, config.environment.healthcheck
    has_dockerfile = (folder / "environment/Dockerfile").is_file()
    return Task(
        name=config.task.name or name,
        bucket=config.metadata.difficulty,
        host_tools=config.metadata.host_tools,
        image=environment.docker_image,
        copies_environment=not has_dockerfile and (folder / "environment").is_dir(),
        build_timeout_s=environment.build_timeout_sec,
        workdir=environment.workdir,
        network=environment.network_mode,
        cpus=environment.cpus,
        memory_mb=environment.memory_mb,
        env=environment.env,
        healthcheck=Healthcheck(
            command=check.command,
            interval_s=check.interval_sec,
            timeout_s=check.timeout_sec,
            start_period_s=check.start_period_sec,
            start_interval_s=check.start_interval_sec,
            retries=check.retries,
        )
        if check
        else None,
        agent_timeout_s=config.agent.timeout_sec,
        agent_user=config.agent.user,
        continues=config.agent.continue_until_timeout,
        artifacts=[artifact.source for artifact in config.artifacts],
        verifier_timeout_s=config.verifier.timeout_sec,
        verifier_user=config.verifier.user,
        verifier_env=config.verifier.env,
        has_solution=(folder / "solution/solve.sh").is_file(),
        solution_env=config.solution.env,
        warnings=list(_warnings(folder, config)),
    )


def _unsupported(config: Config) -> Iterator[Problem]:
    environment, verifier = config.environment, config.verifier
    network = environment.network_mode or "public"
    asked: list[tuple[object, str, str]] = [
        (config.steps, "steps", "multi-step tasks"),
        (environment.os.lower() != "linux", "environment.os", "systems other than Linux"),
        (environment.gpus, "environment.gpus", "GPUs"),
        (environment.tpu, "environment.tpu", "TPUs"),
        (environment.mcp_servers, "environment.mcp_servers", "MCP servers"),
        (environment.skills_dir, "environment.skills_dir", "skills"),
        (network == "allowlist", "environment.network_mode", "network allowlists"),
        (environment.allowed_hosts, "environment.allowed_hosts", "network allowlists"),
        (verifier.environment_mode == "separate", "verifier.environment_mode", "separate verifiers"),
        (verifier.environment is not None, "verifier.environment", "separate verifiers"),
        (verifier.collect, "verifier.collect", "collect commands"),
    ]
    for name, phase in (("agent", config.agent), ("verifier", verifier)):
        asked.append(
            (phase.network_mode not in (None, network), f"{name}.network_mode", "networks per phase")
        )
        asked.append((phase.allowed_hosts, f"{name}.allowed_hosts", "network allowlists"))
    for wanted, key, what in asked:
        if wanted:
            message = f"{what} are not supported by this version of Runyard; leave this task out"
            yield Problem(message, tuple(key.split(".")))


def _missing_files(folder: Path, config: Config) -> Iterator[Problem]:
    for name, purpose in (("instruction.md", "says what to do"), ("tests/test.sh", "writes the reward")):
        if not (folder / name).is_file():
            yield Problem(f"missing; a task needs this file, which {purpose}", source=str(folder / name))
    if (compose := folder / "environment/docker-compose.yaml").exists():
        message = "Compose tasks are not supported by this version of Runyard; leave this task out"
        yield Problem(message, source=str(compose))
    elif not (
        config.environment.docker_image
        or config.metadata.host_tools
        or (folder / "environment/Dockerfile").is_file()
    ):
        message = "no image; add environment/Dockerfile, or set docker_image under [environment]"
        yield Problem(message, source=str(folder / "task.toml"))


def _warnings(folder: Path, config: Config) -> Iterator[str]:
    for location in config.unknown_keys():
        yield f"task.toml: unknown key {'.'.join(map(str, location))} is ignored"
    if config.environment.storage_mb:
        yield "task.toml: environment.storage is not enforced"
    if config.artifacts:
        yield "task.toml: artifacts are not collected; /logs and the working folder's changes are"
    for name in SCRIPTS:
        if (folder / name).is_file() and unix_script(script := (folder / name).read_bytes()) != script:
            yield f"{name} was saved on Windows; it runs with Unix line endings"


def _line_of(location: Location, text: str) -> int:
    """The line of a key, or of the nearest table around it. tomllib keeps no positions."""
    table: list[str] = []
    best, depth = 1, 0
    for number, line in enumerate(text.splitlines(), 1):
        if header := re.match(r"\s*\[+\s*([\w.-]+)\s*\]", line):
            path = table = header[1].split(".")
        elif key := re.match(r"\s*([\w.-]+)\s*=", line):
            path = table + key[1].split(".")
        else:
            continue
        if len(path) > depth and tuple(path) == location[: len(path)]:
            best, depth = number, len(path)
    return best
