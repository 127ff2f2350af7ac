import sys
from pathlib import Path

from .aggregate import summarise
from .parse import parse_line
from .render import to_csv


def report(lines):
    return to_csv(summarise(filter(None, map(parse_line, lines))))


if __name__ == "__main__":
    with Path(sys.argv[1]).open(encoding="utf-8") as log:
        sys.stdout.write(report(log))
