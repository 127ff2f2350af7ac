"""A task's `${VAR}` references. Tasks come from anyone who may submit, so they read only what is allowed."""

import os
import re
from collections.abc import Collection, Mapping

from runyard_core.retry import Unmeasured

_REFERENCE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def resolve(env: Mapping[str, str], allowed: Collection[str]) -> dict[str, str]:
    def value_of(reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if name in allowed and (os.environ.get(name) or (name in os.environ and default is None)):
            return os.environ[name]
        if default is None:
            remedy = "set it on the workers, and name it in their RUNYARD_TASK_ENV"
            raise Unmeasured("config", f"the task reads ${{{name}}}; {remedy}")
        return str(default)

    return {name: _REFERENCE.sub(value_of, value) for name, value in env.items()}
