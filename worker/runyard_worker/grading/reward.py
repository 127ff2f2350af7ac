"""Reads the reward that a verifier wrote. Anything but a finite number is no reward."""

import json
import math
from collections.abc import Mapping


class NoReward(Exception):
    """The verifier wrote no reward, or one that cannot be read."""


def read_rewards(files: Mapping[str, bytes]) -> dict[str, float]:
    """`reward.json` wins, even a bad one, over `reward.txt`. The result has the key `reward`."""
    name = next((name for name in ("reward.json", "reward.txt") if name in files), None)
    if name is None:
        raise NoReward("the verifier wrote neither reward.json nor reward.txt in /logs/verifier")
    try:
        text = files[name].decode("utf-8-sig")
        found = json.loads(text) if name == "reward.json" else float(text)
        rewards = {
            key: _finite(value) for key, value in (found if isinstance(found, dict) else {"": found}).items()
        }
    except (ValueError, OverflowError, RecursionError):
        raise NoReward(f"{name} must hold only finite numbers, but holds {files[name][:80]!r}") from None
    if len(rewards) == 1:
        return {"reward": next(iter(rewards.values()))}
    if "reward" not in rewards:
        raise NoReward(f'{name} has no key "reward" to say which of its {len(rewards)} values counts')
    return rewards


def _finite(value: object) -> float:
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(value)
    return float(value)
