"""The faults, one after another, and what was measured while each lasted."""

import signal
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, cycle, islice

from runyard.scripted import Fault
from tests.fleet.chaos.disks import filled
from tests.fleet.chaos.provider_faults import PROVIDER_FAULTS
from tests.fleet.chaos.workload import SUBSCRIPTION
from tests.fleet.reading import reason_to_rest
from tests.rig.waiting import until

# Enough that the sweep cannot end before a fault has found its victim at work.
_QUEUED = 20
# A spent rpm window stops all requests for up to a minute.
_PATIENCE_S = 150
_DOUBLED = ("api", "scheduler")
_PROVIDER_FAULTS_A_ROUND = 6
# Each restart of Redis holds requests back for a minute, so a sweep under constant faults would take hours.
_RUNS_A_ROUND = 1400


@dataclass(frozen=True)
class Freeze:
    key: str
    start: float
    end: float


@dataclass(frozen=True)
class Outage:
    seconds: float
    healthy: set[int]
    """The fences of the attempts that were under way."""


class Faults:
    def __init__(self, fleet, workload, random, say):
        self._fleet, self._workload, self._random, self._say = fleet, workload, random, say
        self._doomed = cycle(fleet.hosts)
        self._provider_faults = cycle(random.sample(PROVIDER_FAULTS, len(PROVIDER_FAULTS)))
        self.struck, self.provider_faults = Counter(), []
        self.freezes, self.short_outages = [], []
        self.restarts_s, self.misdirected_s = [], []
        self.excused = set()
        """The fences of attempts that a fault was entitled to end."""

    def strike_until_the_end(self, fill_disks):
        """The first round is always whole. Odd rounds end with two APIs and two schedulers."""
        for round in count(1):
            faults = [self.kill_worker, self.freeze_worker, self.cut_worker_off, self.short_redis_outage]
            faults += [self.kill_api, self.kill_scheduler, self.kill_postgresql, self.upset_the_provider]
            faults += [self.fill_worker_disk, self.fill_server_disk, self.fill_redis_disk] * fill_disks
            faults += [self.long_redis_outage, self.kill_collector] if round > 1 else []
            self._random.shuffle(faults)
            faults.insert(len(faults) // 2, self.double_the_roles if round % 2 else self.halve_the_roles)
            for fault in faults:
                if round == 1:
                    self._workload.keep_queued(_QUEUED)
                counts = self._workload.counts()
                if counts.queued < _QUEUED and round > 1:
                    return
                name = fault.__name__.replace("_", " ")
                self._say(f"{counts.done:5} of {counts.total} done: {name}")
                fault()
                self.struck[name] += 1
            if self._workload.counts().total < round * _RUNS_A_ROUND + 3 * _QUEUED:
                return
            until(lambda due=round * _RUNS_A_ROUND: self._workload.counts().done >= due, 3600, every_s=1)

    def kill_worker(self):
        host = self._at_work(next(self._doomed))
        host.worker.kill()
        killed_at = self._fleet.now_s()
        host.worker.wait()
        for was_claimed, restarted_at in self._await_restarts(host):
            (self.restarts_s if was_claimed else self.misdirected_s).append(restarted_at - killed_at)
        self._fleet.start_workers(host)

    def freeze_worker(self):
        host = self._at_work(self._random.choice(self._fleet.hosts))
        host.worker.send_signal(signal.SIGSTOP)
        start = time.time()
        try:
            self._await_restarts(host)
            time.sleep(self._random.uniform(0.5, 2))
        finally:
            self.freezes.append(Freeze(host.key, start, time.time()))
            host.worker.send_signal(signal.SIGCONT)

    def cut_worker_off(self):
        host = self._at_work(self._random.choice(self._fleet.hosts))
        for link in (host.to_api, host.to_redis):
            link.cut()
        try:
            self._await_restarts(host)
        finally:
            for link in (host.to_api, host.to_redis):
                link.mend()

    def short_redis_outage(self):
        attempts = until(self._claimed, _PATIENCE_S)
        seconds = self._without_redis(self._fleet.lease_s * self._random.uniform(0.3, 0.4))
        if seconds < self._fleet.lease_s / 2:
            self.short_outages.append(Outage(seconds, attempts))
        else:  # A busy machine was slow to start Redis.
            self.excused |= attempts
        until(lambda: not attempts & self._claimed(), _PATIENCE_S)

    def long_redis_outage(self):
        attempts = until(self._claimed, _PATIENCE_S)
        self._without_redis(self._fleet.lease_s * self._random.uniform(1.1, 1.5))
        attempts |= self._claimed()
        self.excused |= attempts
        until(lambda: not attempts & self._claimed(), _PATIENCE_S)

    def kill_postgresql(self):
        """It stays down until further runs have finished, which shows that they do not wait for it."""
        self._fleet.postgres.kill()
        done = self._workload.counts().done
        until(lambda: self._workload.counts().done >= done + 5, _PATIENCE_S)
        self._fleet.postgres.start()

    def upset_the_provider(self):
        provider, client = self._workload.provider, self._fleet.client
        for fault in islice(self._provider_faults, _PROVIDER_FAULTS_A_ROUND):
            self._workload.keep_queued(_QUEUED)
            with self._excusing():
                earlier = len(provider.requests)
                provider.inject(Fault.model_validate(fault.fields))
                until(lambda since=earlier: any(r.fault for r in provider.requests[since:]), _PATIENCE_S)
                if fault.suspends:
                    until(lambda: self._fleet.store.fleet().subscriptions[SUBSCRIPTION].gates)
                    client.enable_subscription(SUBSCRIPTION)
            self.provider_faults.append(fault)

    def fill_worker_disk(self):
        host = self._random.choice([host for host in self._fleet.hosts if host.sandbox == "bubblewrap"])
        until(lambda: reason_to_rest(self._fleet, host.worker) == "", _PATIENCE_S)
        with self._excusing(), filled(host.folder):
            until(lambda: "MB free" in (reason_to_rest(self._fleet, host.worker) or ""))

    def fill_server_disk(self):
        with self._excusing(), filled(self._fleet.folder / "data"):
            self._workload.keep_queued(_QUEUED)  # Filling takes seconds, in which the sweep may have ended.
            until(lambda: "MB free" in (self._fleet.client.status(self._workload.sweep).reason or ""))
            time.sleep(self._random.uniform(1, 4))

    def fill_redis_disk(self):
        redis = self._fleet.redis
        with self._excusing():
            with filled(redis.folder):
                until(lambda: redis.persistence("aof_last_write_status") == "err")
                time.sleep(self._random.uniform(1, 4))
                rewrites = redis.persistence("aof_rewrites")
            # Until the scheduler has had the log rewritten, Redis may be unable to load it.
            until(lambda: redis.finished_rewrites() > rewrites)

    def kill_api(self):
        self._replace("api")

    def kill_scheduler(self):
        self._replace("scheduler")

    def kill_collector(self):
        self._replace("collector")

    def double_the_roles(self):
        self._fleet.add(*_DOUBLED)

    def halve_the_roles(self):
        for role in _DOUBLED:
            self._fleet.kill(role)

    def _replace(self, role):
        self._fleet.kill(role)
        time.sleep(self._random.uniform(0, 1))
        self._fleet.add(role)

    def _without_redis(self, seconds):
        """Returns how long it really was until Redis answered again."""
        started = time.monotonic()
        self._fleet.redis.kill()
        time.sleep(seconds)
        self._fleet.redis.start()
        return time.monotonic() - started

    @contextmanager
    def _excusing(self):
        """Any attempt that is under way during the block may be lost. Fences count up across the fleet."""
        first = min(until(self._claimed, _PATIENCE_S))
        yield
        self._workload.keep_queued(_QUEUED)
        last = max(until(self._claimed, _PATIENCE_S))
        self.excused.update(range(first, last + 1))

    def _claimed(self):
        return {int(run["fence"]) for run in self._fleet.attempts().values() if run["state"] != "dispatched"}

    def _at_work(self, host):
        """Returns once the host has a request open that only it can end: the hardest moment for the limits."""
        until(lambda: reason_to_rest(self._fleet, host.worker) == "", _PATIENCE_S)
        provider = self._workload.provider
        earlier = len(provider.requests.where(fault="hang"))
        provider.inject("hang", api_key=host.key)

        def hangs():
            self._workload.keep_queued(1)
            return provider.requests.where(fault="hang")[earlier:]

        until(hangs, _PATIENCE_S)
        return host

    def _await_restarts(self, host):
        """For each run that the silent worker had or was still sent: whether it had begun, and when it began anew."""
        lost, restarts = {}, {}

        def all_restarted():
            attempts = self._fleet.attempts()
            for run, fields in attempts.items():
                if fields["worker"] == host.worker.id:
                    lost.setdefault(run, fields["state"] != "dispatched")
                    self.excused.add(int(fields["fence"]))
                elif run in lost and "started_ms" in fields:
                    restarts.setdefault(run, int(fields["started_ms"]) / 1000)
            for run in lost.keys() - attempts.keys() - restarts.keys():
                record = self._fleet.store.results.get(*run.split(".", 1))
                if getattr(record, "verdict", None):
                    if record.worker == host.worker.id:
                        del lost[run]  # Its last message was still on the way.
                    else:
                        restarts[run] = record.started_ms / 1000
            return lost and lost.keys() == restarts.keys()

        until(all_restarted, _PATIENCE_S, every_s=0.1)
        return [(lost[run], restarts[run]) for run in lost]
