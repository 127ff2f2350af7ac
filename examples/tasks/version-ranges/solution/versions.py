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


def _allows(version, term):
    if term[0] not in "~^":
        return _meets(version, term)
    least = parse(term[1:])
    fixed = 2 if term[0] == "~" else next((n for n, number in enumerate(least, 1) if number), 3)
    return version >= least and version[:fixed] == least[:fixed]


def satisfies(version, requirement):
    """Whether the version meets every term of some alternative."""
    alternatives = [side.split() for side in requirement.split("||")]
    if not all(alternatives):
        raise ValueError(f"empty alternative in {requirement!r}")
    verdicts = [[_allows(parse(version), term) for term in terms] for terms in alternatives]
    return any(map(all, verdicts))


def best_match(versions, requirement):
    return max((v for v in versions if satisfies(v, requirement)), key=parse, default=None)
