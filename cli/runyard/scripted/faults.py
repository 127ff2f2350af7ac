"""Decides which request a fault hits."""

import math
from dataclasses import dataclass
from threading import Lock

from runyard.scripted.records import Record
from runyard.scripted.script import Fault


@dataclass
class _Armed:
    fault: Fault
    since: float
    seen: int = 0

    def is_spent(self, now: float) -> bool:
        fault = self.fault
        if self.seen < fault.skip:
            return False
        times = fault.times or (math.inf if fault.seconds else 1)
        return self.seen - fault.skip >= times or now - self.since >= (fault.seconds or math.inf)


class Faults:
    """The faults in force, oldest first. Safe to use from any thread."""

    def __init__(self) -> None:
        self._armed: list[_Armed] = []
        self._lock = Lock()

    def arm(self, fault: Fault, now: float) -> None:
        with self._lock:
            self._armed.append(_Armed(fault, now))

    def clear(self) -> None:
        with self._lock:
            self._armed.clear()

    def take(self, record: Record) -> Fault | None:
        with self._lock:
            self._armed = [armed for armed in self._armed if not armed.is_spent(record.arrived_at)]
            for armed in self._armed:
                fault = armed.fault
                if fault.model in (None, record.model) and fault.api_key in (None, record.api_key):
                    armed.seen += 1
                    if armed.seen > fault.skip:
                        return fault
                    armed.since = record.arrived_at
        return None
