"""Puts a dry run into words, and asks before finished runs are paid for again."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from runyard._runtime import display
from runyard_collector.report.formatting import name_list, plural, printable, side
from runyard_collector.report.model import Side
from runyard_core.api_models import Forecast, Preview, Range
from runyard_core.errors import BadInput

_TASKS_SHOWN = 8
_CHANGES_SHOWN = 8


def show_preview(planned: Preview) -> None:
    display.warnings(planned.warnings)
    names = ", ".join(planned.tasks[:_TASKS_SHOWN]) + (", ..." if planned.tasks[_TASKS_SHOWN:] else "")
    _print(f"{plural(len(planned.tasks), 'task')} ({names}), {plural(planned.repetitions, 'repetition')}", "")
    rows = [
        (row.arm, row.model, row.runs, row.to_run, row.cost_usd and _dollar_range(row.cost_usd), row.evidence)
        for row in planned.matrix
    ]
    display.table(["arm", "model", "runs", "to run", "cost", "estimated from"], rows)
    if planned.prices:
        _print("", "Dollars a million tokens:")
        prices = [(p.model, p.subscription, f"{p.input:g}", f"{p.output:g}") for p in planned.prices]
        display.table(["model", "subscription", "input", "output"], prices)
    if forecast := planned.forecast:
        _print("", *changes(forecast), *summary(planned))
    else:
        _print("", f"{plural(planned.total, 'run')}. This server is too old to say what they will cost.")


def confirm_edit(planned: Preview, *, yes: bool) -> None:
    """Say what an edit sets aside. Ask before it is paid for again, and raise BadInput for a no."""
    if (forecast := planned.forecast) is None:
        raise BadInput("this server is too old to say what an edit would cost; upgrade it")
    for line in [*changes(forecast), *(summary(planned) if forecast.repeated else ())]:
        display.note(printable(line))
    if not forecast.repeated or yes:
        return
    if not _can_ask():
        display.note("Going ahead, since there is no terminal on which to ask.")
        return
    print(
        f"Run {plural(forecast.repeated, 'finished run')} again? [y/N] ", end="", file=sys.stderr, flush=True
    )
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BadInput("nothing was run, and the results are as they were; undo the edit, or pass --yes")


def changes(forecast: Forecast) -> Iterator[str]:
    if not forecast.set_aside:
        return
    again = f", and runs {forecast.repeated:,} of them again" if forecast.repeated else ""
    yield f"This edit takes {plural(forecast.set_aside, 'finished run')} out of the results{again}:"
    yield from (f"  {change}" for change in forecast.changes[:_CHANGES_SHOWN])
    if more := len(forecast.changes[_CHANGES_SHOWN:]):
        yield f"  and {plural(more, 'more change')}"
    yield "If you undo the edit, the old results come back."


def summary(planned: Preview) -> Iterator[str]:
    forecast = planned.forecast
    assert forecast
    counts = {"reused from history": forecast.reused, "skipped by early_stop": forecast.saved}
    parts = [f"{forecast.to_run:,} to run", f"{forecast.kept:,} kept"]
    parts += [f"{count:,} {what}" for what, count in counts.items() if count]
    cost = [_cost(forecast)] if forecast.to_run else []
    yield f"{plural(planned.total, 'run')}: {', '.join(parts + cost)}."
    if forecast.kept_unscored:
        yield f"Of those kept, {forecast.kept_unscored:,} had no score; `runyard retry` runs them again."
    if forecast.reused:
        yield "A run is reused only if its worker's images are unchanged. Otherwise it is paid for."
    if forecast.to_run:
        yield from _about_cost(planned, forecast)
        yield _time(planned, forecast)
    if forecast.may_stop_early:
        yield "It may cost much less, since early_stop may skip many runs."


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def _cost(forecast: Forecast) -> str:
    if cost := forecast.cost_usd:
        return f"about {_dollars(cost.expected)} ({_dollar_range(cost)})" if cost.high else "at no cost"
    ceilings = [each for each in (forecast.ceiling_usd, forecast.budget_left_usd) if each is not None]
    return f"at most about {_dollars(min(ceilings))}" if ceilings else "cost unknown"


def _about_cost(planned: Preview, forecast: Forecast) -> Iterator[str]:
    ceiling, left, cost = forecast.ceiling_usd, forecast.budget_left_usd, forecast.cost_usd
    if forecast.unpriced:
        models = name_list(forecast.unpriced)
        yield f'No price is known for {models}. Set it under "prices" in its subscription.'
    elif cost is None:
        unknown = [Side(arm=row.arm, model=row.model) for row in planned.matrix if row.cost_usd is None]
        remedy = "Run a few tasks first"
        if ceiling is None and left is None:
            remedy += ", or set a ceiling with limits.max_cost_usd or budget.max_cost_usd"
        yield f"History has no runs from which to estimate {name_list([side(each) for each in unknown])}."
        yield f"{remedy}."
    if ceiling and (cost is None or ceiling < cost.high):
        yield f"If every session reached its limit, the cost would be {_dollars(ceiling)}."
    if left is not None and (cost is None or left < cost.high):
        yield f"The budget stops the sweep after {_dollars(left)} more, even if runs are left."


def _time(planned: Preview, forecast: Forecast) -> str:
    if seconds := forecast.seconds:
        spread = f"{duration(seconds.low)} to {duration(seconds.high)}"
        return f"Time: about {duration(seconds.expected)} ({spread}), limited by {forecast.bottleneck}."
    sentences = ["Time: unknown." if forecast.slots else "Time: unknown, since no worker is connected."]
    if planned.least_seconds and forecast.to_run == planned.total:
        sentences.append(f"With the subscriptions' rpm, it takes at least {duration(planned.least_seconds)}.")
    if forecast.ceiling_seconds:
        sentences.append(
            f"If every session ran out of time, it would take {duration(forecast.ceiling_seconds)}."
        )
    return " ".join(sentences)


def _dollar_range(cost: Range) -> str:
    return f"{_dollars(cost.low)} to {_dollars(cost.high)}" if cost.high else "$0"


def _dollars(amount: float) -> str:
    digits = 0 if amount >= 100 or not amount else 2 if amount >= 0.1 else 4
    return f"${amount:,.{digits}f}"


def _can_ask() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    with suppress(OSError):  # A job in the background would be stopped if it read from its terminal.
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def _print(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)
