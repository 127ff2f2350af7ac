"""The Lua scripts, as commands for Redis. A script sees its arguments as `a`; those that are None are nil."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from runyard_core.store.keys import lua_table

_LUA = Path(__file__).parent / "lua"


def command(
    script: str, namespace: str, arguments: Mapping[str, Any], *, is_known: bool = True
) -> tuple[str | int, ...]:
    """Runs `lua/<script>.lua`. It is sent whole unless Redis is thought to know it."""
    given = json.dumps({name: value for name, value in arguments.items() if value is not None})
    head = ("EVALSHA", _digest(script)) if is_known else ("EVAL", _source(script))
    return (*head, 0, f"{namespace}:", given)


@cache
def _source(script: str) -> str:
    """A script is the key table, then the libraries that its `-- uses:` line names, then its own text."""
    text = (_LUA / f"{script}.lua").read_text()
    uses = re.search(r"^-- uses: (.+)$", text, re.MULTILINE)
    libraries = ["base", *(uses[1].split() if uses else [])]
    return "".join([lua_table(), *((_LUA / "lib" / f"{name}.lua").read_text() for name in libraries), text])


@cache
def _digest(script: str) -> str:
    return hashlib.sha1(_source(script).encode(), usedforsecurity=False).hexdigest()
