import re

LINE = re.compile(r"([A-Z]+)\s+(/\S*)\s+([0-9]{3})\s+([0-9]+)ms")


def parse_line(line):
    match = LINE.fullmatch(line.strip())
    if not match:
        return None
    method, target, status, milliseconds = match.groups()
    path = re.sub(r"/[0-9]+(?=/|$)", "/:id", target.partition("?")[0])
    return f"{method} {path}", int(status), int(milliseconds)
