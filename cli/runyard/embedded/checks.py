"""What `runyard run` makes sure of before it starts anything: this one machine must be able to do it all."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from runyard.subscriptions_file import SubscriptionsFile
from runyard_core.errors import BadInput, Problem
from runyard_core.plan import Plan
from runyard_core.settings import Settings
from runyard_core.subscriptions import Subscription
from runyard_core.tasks.discovery import FoundTask
from runyard_worker.sandbox.choice import choose_backend


def check_keys(plan: Plan, subscriptions: Mapping[str, Subscription], file: SubscriptionsFile | None) -> None:
    for label in {variant.model for variant in plan.variants if variant.model}:
        for index, name in enumerate(plan.terms.models[label].subscriptions):
            if (subscription := subscriptions[name]).key() is not None:
                continue
            key, message = (
                "api_key_file",
                f"{subscription.api_key_file} is missing or empty; put the key in it",
            )
            if variable := subscription.api_key_env:
                key, message = "api_key_env", f"{variable} is not set; run: export {variable}=YOUR_KEY"
            if file and name in file.subscriptions():
                raise file.error(name, key, message)
            raise BadInput(Problem(message, ("models", label, "subscriptions", index)))


def check_host(plan: Plan, tasks: list[FoundTask], settings: Settings) -> None:
    files = {found.digest: found.folder / "task.toml" for found in tasks}
    problems = []
    with closing(choose_backend(settings, "trial")) as host:
        for task in plan.tasks:
            needs, source = task.needs, str(files[task.digest])
            if needs.docker and host.kind != "docker":
                only = "only tasks with [metadata] host_tools = true, no network and no user of their own"
                problems.append(
                    Problem(f"needs Docker, as bubblewrap runs {only}; use Docker", source=source)
                )
            if (needs.cpus or 0) > host.cpus or (needs.memory_mb or 0) > host.memory_mb:
                has = f"{host.cpus:g} CPUs and {host.memory_mb} MB"
                problems.append(Problem(f"asks for more than this host's {has}; ask for less", source=source))
    if problems:
        raise BadInput(*problems)


def check_apart(out: Path, tasks: list[FoundTask]) -> None:
    for found in tasks:
        if out.resolve().is_relative_to(found.folder.resolve()):
            raise BadInput(
                f"{out} is inside the task {found.folder}, and would change it; choose another --out"
            )
