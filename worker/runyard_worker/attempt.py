"""One try at a run: prepare, run, grade, record."""

import json
import shutil
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import structlog

from runyard_core import retry
from runyard_core.controls import UNTIL_TIMEOUT
from runyard_core.errors import RunyardError
from runyard_core.results import Verdict
from runyard_core.retry import Retry, Unmeasured
from runyard_core.store.attempts import Claim
from runyard_core.tasks import harbor
from runyard_core.usage import is_priced
from runyard_worker import checkpoints
from runyard_worker.agents import runs_in_sandbox
from runyard_worker.clock import AgentClock
from runyard_worker.disk import FULL_MB, short_of_disk
from runyard_worker.environment import resolve
from runyard_worker.gateway.ledger import Grant, Ledger, TooLarge
from runyard_worker.host import Host
from runyard_worker.judgement import Evidence, judge
from runyard_worker.lease import Lease, LeaseLost
from runyard_worker.live import live_log
from runyard_worker.phases import play
from runyard_worker.preparation import furnish
from runyard_worker.sandbox import Sandbox, SandboxSpec, Wrecked
from runyard_worker.session import ModelAccess, Session
from runyard_worker.trajectory import write_trajectory
from runyard_worker.transcript import Transcript

SUMMARY_FORMAT = 1

log = structlog.get_logger(__name__)


class Attempt:
    def __init__(self, host: Host, claim: Claim, lease: Lease) -> None:
        self._host, self._claim, self._lease = host, claim, lease
        self._id = claim.attempt
        self._plan = lease.patiently(lambda: host.store.sweeps.plan(self._id.sweep, claim.revision))
        if (run := self._plan.run(self._id.key)) is None:
            raise LeaseLost  # A revision has just taken it out of the matrix.
        self._run, self._terms = run, self._plan.terms
        self._arm, self._model = self._plan.arms[run.variant.arm], self._plan.model_of(run.variant)
        self._evidence = Evidence()

    def run(self) -> Verdict:
        """Raises `LeaseLost` if the run was taken away, and otherwise records what came of it."""
        with tempfile.TemporaryDirectory(prefix="runyard-") as folder:
            self._artifacts = Path(folder)
            failure = None
            try:
                with self._host.task_folders.open(self._run.task.digest, self._lease) as self._folder:
                    self._measure()
                verdict = judge(self._evidence, self._terms.grading)
            except LeaseLost:
                raise
            except Exception as error:  # noqa: BLE001 (no fault of ours may be scored, or leave the run hanging)
                self._lease.check()
                failure = _as_unmeasured(error)
                verdict = self._evidence.unscored(failure.error)
            try:
                self._save(verdict)
            except (OSError, RunyardError) as error:
                failure = failure or Unmeasured("sandbox", f"the artifacts could not be stored: {error}")
                verdict = self._evidence.unscored(failure.error)
        self._record(verdict, failure)
        return verdict

    def _measure(self) -> None:
        host, lease = self._host, self._lease
        self._task = harbor.read_task(self._folder, self._run.task.name)
        goes_on = self._task.continues and self._arm.agent not in ("oracle", "nop")
        self._evidence.continuation = self._arm.continuation or (UNTIL_TIMEOUT if goes_on else None)
        verifier_env = resolve(self._task.verifier_env, host.settings.task_env)
        with host.backend.open(self._spec()) as sandbox:
            self._evidence.sandbox = sandbox
            if sandbox.image_id:
                lease.patiently(
                    lambda: host.store.workers.note_image(host.backend.host, self._run.task.image)
                )
            furnish(sandbox, self._task, self._folder, lease)
            try:
                with live_log(host.store, self._id.run) as tell:
                    self._evidence.session = session = self._session(sandbox, tell)
                    play(session, self._evidence, self._terms.grading, verifier_env)
            except Wrecked:
                self._evidence.wrecked, self._evidence.grade = True, None
            except Unmeasured as failure:
                if not (failure.error.kind == "grader" and self._evidence.exhausted):
                    raise
                self._evidence.grade = None
            finally:
                if self._evidence.session:
                    self._evidence.session.clock.stop()
            # Before the sandbox's own files go, and free the disk again.
            if full := short_of_disk(host.backend.folders, FULL_MB):
                raise Unmeasured("sandbox", full)

    def _spec(self) -> SandboxSpec:
        host = self._host
        return SandboxSpec(
            self._id,
            self._task,
            self._folder,
            network="no-network" not in (self._task.network, self._terms.network),
            env=resolve(self._task.env, host.settings.task_env),
            gateway=host.gateway.socket if self._model and runs_in_sandbox(self._arm) else None,
            agent=self._arm.definition,
        )

    def _grant(self, sandbox: Sandbox) -> Grant | None:
        if not (self._model and (name := self._claim.subscription)):
            return None
        subscription = self._lease.patiently(self._host.store.subscriptions.all).get(name)
        if subscription is None or (key := subscription.key()) is None:
            raise Unmeasured("quota", f'this worker no longer holds the key of subscription "{name}"')
        # Asked in any case, since loading the price table would otherwise hold up the first request.
        priced = is_priced(self._model.model, subscription)
        if not priced and (self._terms.limits.max_cost_usd or self._terms.budget.max_cost_usd):
            raise Unmeasured("config", f'subscription "{name}" no longer has a price for {self._model.model}')
        return Grant(
            self._lease, self._model.model, name, subscription, key, self._terms.limits, sandbox.network
        )

    def _session(self, sandbox: Sandbox, tell: Callable[[bytes], None]) -> Session:
        baseline, grant = self._host.baselines.of(self._run.task.digest, sandbox), self._grant(sandbox)
        transcript = Transcript(self._artifacts, tell)
        clock = AgentClock(self._terms.limits.agent_timeout_s(self._task.agent_timeout_s))
        return Session(
            host=self._host,
            lease=self._lease,
            sandbox=sandbox,
            baseline=baseline,
            task=self._task,
            folder=self._folder,
            artifacts=self._artifacts,
            arm=self._arm,
            clock=clock,
            transcript=transcript,
            tell=tell,
            model=ModelAccess(Ledger(grant, clock, transcript)) if grant else None,
            instruction=harbor.read_instruction(self._folder),
        )

    def _save(self, verdict: Verdict) -> None:
        if session := self._evidence.session:
            (self._artifacts / "agent.log").write_bytes(bytes(session.log))
            write_trajectory(
                self._artifacts,
                run_id=self._id.run,
                agent=self._arm.agent,
                version=" ".join(definition.packages)
                if (definition := self._arm.definition)
                else version("runyard"),
                model=self._model.model if self._model else None,
                instruction=session.instruction.decode(errors="replace"),
            )
        if verdict.error is None or verdict.error.kind == "grader":  # Nothing will go on from it.
            shutil.rmtree(self._artifacts / checkpoints.FOLDER, ignore_errors=True)
        summary: dict[str, Any] = {
            "format": SUMMARY_FORMAT,
            "run_id": self._id.run,
            "attempt": self._id.fence,
        }
        summary |= verdict.model_dump(mode="json") | self._evidence.details()
        (self._artifacts / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
        self._lease.patiently(lambda: self._host.service.upload(self._id, self._artifacts))

    def _record(self, verdict: Verdict, failure: Unmeasured | None) -> None:
        attempts, claim = self._host.store.attempts, self._claim
        avoid = [*claim.avoid, claim.subscription or ""] if isinstance(failure, TooLarge) else None
        if failure is None:
            decision = None
        elif avoid and self._model and set(self._model.subscriptions) - set(avoid):
            decision = Retry()
        else:
            decision = retry.decide(
                failure.error.kind,
                failures=claim.failures,
                cuts=claim.cuts,
                retries=self._terms.retries,
                base_delay_s=self._host.settings.retry_delay_s,
            )
        if failure and decision:
            self._lease.patiently(lambda: attempts.requeue(self._id, failure.error, decision, avoid=avoid))
        else:
            self._lease.patiently(lambda: attempts.finish(self._id, verdict))


def _as_unmeasured(error: Exception) -> Unmeasured:
    if isinstance(error, Unmeasured):
        return error
    if isinstance(error, OSError | RunyardError):
        return Unmeasured("sandbox", f"the worker's host failed: {error}")
    log.error("the attempt failed unexpectedly", exc_info=error)
    return Unmeasured("sandbox", f"the worker failed with {error!r}; its log has the traceback")
