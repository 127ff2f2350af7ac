import operator
import re

COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq}


def parse(version):
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
        raise ValueError(f"not a version: {version!r}")
    return tuple(map(int, version.split(".")))


def _meets(version, term):
    sign = next((sign for sign in COMPARE if term.startswith(sign)), "")
    return COMPARE[sign or "="](version, parse(term[len(sign) :]))


def satisfies(version, requirement):
    """Whether the version meets every term of the requirement."""
    return all(_meets(parse(version), term) for term in requirement.split())
