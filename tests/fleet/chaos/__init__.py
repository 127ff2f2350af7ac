"""One sweep on real processes, under a seeded series of faults. `make chaos` runs the long form."""

import random

from tests.fleet.chaos.faults import Faults
from tests.fleet.chaos.findings import findings
from tests.fleet.chaos.fleet import Fleet
from tests.fleet.chaos.workload import Workload


def chaos(folder, *, seed, runs, lease_s, say=print):
    """The sweep grows beyond `runs` if it would otherwise end before one whole round of faults has struck."""
    with Fleet(folder, lease_s) as fleet, Workload(fleet, runs) as workload:
        faults = Faults(fleet, workload, random.Random(seed), say)
        faults.strike_until_the_end()
        return findings(fleet, workload, faults)
