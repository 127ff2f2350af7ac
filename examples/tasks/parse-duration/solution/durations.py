import re

SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
DURATION = re.compile(" *" + "".join(f"(?:(?P<{unit}>[0-9]+){unit} *)?" for unit in SECONDS))


def parse_duration(text: str) -> int:
    """The number of seconds in a duration such as "1h30m"."""
    match = DURATION.fullmatch(text.lower())
    if not match or not any(match.groups()):
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(count) * SECONDS[unit] for unit, count in match.groupdict("0").items())
