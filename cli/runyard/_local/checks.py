"""Checks, before anything is started, that this machine can run the whole sweep."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from runyard._files.subscriptions_file import SubscriptionsFile
from runyard._files.sweep_file import Loaded
from runyard_core.errors import BadInput, Problem
from runyard_core.planning.plan import Plan
from runyard_core.planning.variables import needed_variables
from runyard_core.settings import Settings
from runyard_core.spec.addressing import VARIABLE, variables_here
from runyard_core.spec.mcp_access import lacking_grants
from runyard_core.spec.subscriptions import Subscription
from runyard_core.spec.sweeps import SetAside, Sweep
from runyard_core.tasks.discovery import FoundTask
from runyard_core.tasks.fitness import SKIP_BROKEN, NothingToRun
from runyard_core.tasks.model import Task
from runyard_core.tasks.needs import describe_capabilities
from runyard_worker.sandbox.registry import open_backend


def check_keys(plan: Plan, subscriptions: Mapping[str, Subscription], file: SubscriptionsFile | None) -> None:
    for label in sorted(plan.used_labels):
        for index, name in enumerate(plan.terms.models[label].subscriptions):
            if (missing := _missing_secret(subscriptions[name])) is None:
                continue
            key, message = missing
            if file and name in file.subscriptions():
                raise file.error(name, key, message)
            raise BadInput(Problem(message, ("models", label, "subscriptions", index)))


def _missing_secret(subscription: Subscription) -> tuple[str, str] | None:
    """Return the subscription's key that names a secret which this machine lacks, and what to do."""
    if subscription.key() is None:
        if variable := subscription.api_key_env:
            return "api_key_env", f"{variable} is not set; run: export {variable}=YOUR_KEY"
        return "api_key_file", f"{subscription.api_key_file} is missing or empty; put the key in it"
    for variable in subscription.variable_names:
        if variable not in subscription.variables():
            key = (
                "headers"
                if variable in VARIABLE.findall(" ".join(subscription.headers.values()))
                else "query"
            )
            return key, f"{variable} is not set, or is not one line of ASCII; run: export {variable}=VALUE"
    return None


def grant_mcp_servers(plan: Plan) -> list[str]:
    """Return the grants that the arms' HTTP servers need. Here, the sweep's word is enough."""
    grants = []
    for label, arm in plan.arms.items():
        for name, server in arm.mcp_servers.items():
            for variable in sorted(server.variable_names - variables_here(server.variable_names).keys()):
                message = f"{variable} is not set, or is not one line of ASCII; run: export {variable}=VALUE"
                raise BadInput(Problem(message, ("arms", label, "mcp_servers", name)))
            grants += lacking_grants(server)
    return grants


def drop_unrunnable_tasks(plan: Plan, loaded: Loaded[Sweep], settings: Settings) -> Loaded[Sweep]:
    """Drop the tasks that this host cannot run if `skip_broken` is set, and otherwise refuse them."""
    sweep, unfit = (
        loaded.request,
        lacking_variables(plan, loaded, settings) | _unrunnable_tasks(plan, settings, loaded.by_digest),
    )
    places = {found.task.name: found.place for found in loaded.tasks}
    problems = [Problem(why, source=places[name]) for name, why in unfit.items()]
    set_aside = [SetAside.of(name, why) for name, why in unfit.items()]
    if len(unfit) == len(plan.tasks):
        raise NothingToRun(plan.set_aside + set_aside, problems)
    if unfit and not sweep.skip_broken:
        raise BadInput(*problems, SKIP_BROKEN)
    tasks = [task for task in sweep.tasks if task.name not in unfit]
    request = sweep.model_copy(update={"tasks": tasks, "set_aside": sweep.set_aside + set_aside})
    return replace(loaded, request=request)


def lacking_variables(plan: Plan, loaded: Loaded[Sweep], settings: Settings) -> dict[str, str]:
    """Map the name of each task that reads a variable which this machine does not offer to what to do."""
    unfit, tasks, offered = {}, loaded.by_digest, settings.offered_task_env()
    for task in plan.tasks:
        if lacking := sorted(needed_variables(tasks[task.digest], plan).difference(offered)):
            exports = [f"{name}=VALUE" for name in lacking if name not in os.environ]
            if not set(lacking) <= set(settings.task_env):
                exports.append(f"RUNYARD_TASK_ENV={','.join(dict.fromkeys(settings.task_env + lacking))}")
            names = ", ".join(f"${{{name}}}" for name in lacking)
            unfit[task.name] = (
                f"reads {names}, which Runyard does not pass to tasks; run: export {' '.join(exports)}"
            )
    return unfit


def check_host(plan: Plan, settings: Settings) -> None:
    if unfit := _unrunnable_tasks(plan, settings, {}):
        raise BadInput(*(f"{name}: {why}" for name, why in unfit.items()))


def _unrunnable_tasks(plan: Plan, settings: Settings, tasks: Mapping[str, Task]) -> dict[str, str]:
    """Map the name of each task that this host cannot run to the reason."""
    unfit = {}
    with closing(open_backend(settings, "trial")) as host:
        for task in plan.tasks:
            if missing := task.needs.required - host.capabilities:
                wanted = describe_capabilities(missing, tasks.get(task.digest))
                unfit[task.name] = f"needs {wanted}, which {host.name} does not offer"
                if "images" in missing:
                    unfit[task.name] += "; a task that needs no image can set [metadata] host_tools = true"
                elif "gpus" in missing:
                    unfit[task.name] += "; on Docker, list this host's in RUNYARD_DOCKER_GPUS"
            elif host.max_gpus is not None and task.needs.gpus > host.max_gpus:
                unfit[task.name] = f"asks for {task.needs.gpus} GPUs, but this host offers {host.max_gpus}"
            elif (task.needs.cpus or 0) > host.cpus or (task.needs.memory_mb or 0) > host.memory_mb:
                has = f"{host.cpus:g} CPUs and {host.memory_mb} MB"
                unfit[task.name] = f"asks for more than this host's {has}; ask for less"
    return unfit


def check_outside_tasks(out: Path, tasks: list[FoundTask]) -> None:
    for found in tasks:
        if out.resolve().is_relative_to(found.origin.resolve()):
            problem = f"{out} is inside the task {found.origin}, and would change it"
            raise BadInput(f"{problem}; choose another --out")
