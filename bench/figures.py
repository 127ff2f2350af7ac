"""What a benchmark reports."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    measure: str
    found: str
    target: str = ""
    met: bool | None = None


def medians(
    rounds: int, trials: Mapping[str, Callable[[], float]], *, tell: bool = False
) -> dict[str, float]:
    """The trials take turns, so that a slow spell of the machine falls on all of them.

    With `tell`, each value goes to stderr as it is found.
    """
    found: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            found[name].append(trial())
            if tell:
                print(f"{name}: {found[name][-1]:.1f}", file=sys.stderr, flush=True)
    return {name: median(values) for name, values in found.items()}
