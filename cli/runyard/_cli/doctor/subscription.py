"""Checks a subscription and a model with a few tiny requests.

`runyard doctor --subscription NAME --model ID` sends four tiny requests in each format of the subscription:
plain, streamed, with a tool, and the turn that returns the tool's result and the model's reasoning. They go
through the gateway's own code, and need no Redis, Docker or server. You pay for them, and they do not count
against a running sweep's limits.

- `subscription`, `key`: Where the subscription was found, its URL, and any key or variable that this machine
  lacks.
- `chat plain`, `chat tool call` and so on: That it works, or the provider's error and what a sweep would do
  about it. An unknown ending is a failure. Missing usage, or an answer without the tool call, is a warning.
- `wire`: Which format Runyard's own loops use, and which `wire` to set if only one works.
- `model`: The id that answered, if it is not the one asked for.
- `limits`: The limits in the provider's headers. If you have stated higher ones, the YAML to state instead.
- `cost`: Tokens and dollars, or why the cost is unknown.

The exit status is 1 if the key or the loops' format fails, and 2 for bad input. A failure in another format
is a warning. `--json` prints one `{level, subject, message}` a line.

The name is looked up in `--subscriptions FILE`, or else in this folder's `subscriptions.yaml`. Next come the
built-in `openai` and `anthropic`, if their key is set, and then the server's list, if `RUNYARD_URL` or
`RUNYARD_TOKEN` is set.

The key always comes from this machine. A server's subscription chooses which variable or file is sent to
which URL, so use only a server that you trust. Its key command runs only if this machine's
`RUNYARD_API_KEY_COMMANDS` lists it.

A refused key, a rate limit or a host that does not answer ends the check. Each reply has `--timeout` seconds
and a cap of 2,048 tokens. A request is repeated only to leave out a field that the provider refuses, which
may be that cap. An arm's `effort` and `sampling`, long prompts and translation are not tried. A scripted
provider passes if it answers "Say OK.", and calls `look_up` with a `name` when it has tools.
"""

import asyncio
import re
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from runyard._cli.doctor.faults import ends_all_checks
from runyard._cli.doctor.lookup import find_subscription
from runyard._cli.doctor.sender import Sender
from runyard._cli.doctor.summary import summarise
from runyard._cli.doctor.trial import Trial
from runyard_core import logs
from runyard_core.api_models import Finding
from runyard_core.errors import BadInput
from runyard_core.results.causes import UnscoredError
from runyard_core.settings import Settings
from runyard_core.spec.subscriptions import Subscription
from runyard_worker.gateway.access import ModelRoute
from runyard_worker.gateway.upstream import provider_client
from runyard_worker.llm.registry import WIRE_FORMATS
from runyard_worker.providers.registry import provider_for

_MAX_MESSAGE_LENGTH = 1000


def check_subscription(
    name: str | None, model: str | None, file: Path | None, timeout_s: float
) -> list[Finding]:
    if not name:
        raise BadInput("--subscription is missing; give the name of the one to try, such as openai")
    logs.configure("error")  # The findings say all that the gateway would log.
    settings = Settings.from_environment()
    with ExitStack() as cleanup:
        found = find_subscription(name, file, settings, cleanup)
        subscription = found.subscription
        if not (model and model.strip()):
            named = ", ".join(sorted({*subscription.per_model, *subscription.prices}))
            example = f", such as {named}" if named else ""
            raise BadInput(f'--model is missing; give the id of a model that "{name}" serves{example}')
        if found.is_local and subscription.key_command:
            settings = settings.model_copy(update={"api_key_commands": [subscription.key_command]})

        summary = f'"{name}", {found.origin}, at {subscription.url}'
        findings = [Finding(level="ok", subject="subscription", message=summary)]
        for hold in found.holds:
            if hold.model in (None, model):
                message = f"{hold}; to use it again: runyard subscriptions enable {name}"
                findings.append(Finding(level="warning", subject="server", message=message))
        if problems := _key_problems(subscription, settings):
            return findings + [Finding(level="fault", subject="key", message=each) for each in problems]
        provider = provider_for(subscription, settings)
        assert provider, "this machine has all that it needs"
        scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="runyard-")))
        route = ModelRoute(model, name, subscription, provider)
        for finding in asyncio.run(_try_formats(route, timeout_s, scratch)):
            # A model's id or a finish reason comes from a good reply, which the gateway does not scrub.
            text = provider.scrub(finding.message.encode(errors="replace")).decode()
            finding.message = " ".join(text.split())[:_MAX_MESSAGE_LENGTH]
            findings.append(finding)
        return findings


def _key_problems(subscription: Subscription, settings: Settings) -> list[str]:
    problems, variable, key = [], subscription.api_key_env, subscription.key()
    if key is None and variable:
        problems.append(f"{variable} is not set; run: export {variable}=YOUR_KEY")
    elif key is None:
        problems.append(f"{subscription.api_key_file} is missing or empty; put the key in it")
    elif not re.fullmatch("[ -~]*", key):
        problems.append(f"{variable or subscription.api_key_file} must hold only the key: one line of ASCII")
    if (command := subscription.key_command) and command not in settings.api_key_commands:
        remedy = "if you trust it, list it in RUNYARD_API_KEY_COMMANDS"
        problems.append(f"the server's key command `{command}` is not allowed on this machine; {remedy}")
    for name in sorted(subscription.variable_names - subscription.variables().keys()):
        problems.append(f"{name} is not set, or is not one line of ASCII; run: export {name}=VALUE")
    return problems


async def _try_formats(route: ModelRoute, timeout_s: float, scratch: Path) -> list[Finding]:
    trials: list[Trial] = []
    findings: list[Finding] = []
    wires = route.subscription.wires
    async with provider_client() as client:
        for wire in wires:
            if trials and any(map(ends_all_checks, trials[-1].failures)):
                message = "not tried, since it would meet the same fault"
                findings.append(Finding(level="warning", subject=wire, message=message))
                continue
            sender = Sender(WIRE_FORMATS[wire], route, client, timeout_s, scratch)
            trials.append(trial := Trial(sender, is_for_loops=wire == wires[0]))
            try:
                await trial.run()
            except UnscoredError as error:
                return [*findings, *trial.findings, Finding(level="fault", subject="key", message=str(error))]
            findings += trial.findings
    return [*findings, *summarise(trials, route.model, route.subscription)]
