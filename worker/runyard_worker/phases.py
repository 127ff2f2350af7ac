"""A session's phases. There is one, unless continuation sends the agent back after a failed check."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress

from runyard_core.controls import Continuation
from runyard_core.results import StopReason
from runyard_core.retry import Unmeasured
from runyard_core.sweeps import Grading
from runyard_core.tasks.harbor import read_instruction
from runyard_worker.agents import agent_for
from runyard_worker.agents.prompting import prompt
from runyard_worker.grading.copies import check_copy, timed_checks
from runyard_worker.grading.verifier import Grade, Verifier
from runyard_worker.judgement import Evidence
from runyard_worker.sandbox import INSTRUCTION_FILE
from runyard_worker.sandbox.archives import deliver
from runyard_worker.session import Halted, Phase, Session
from runyard_worker.tokens import return_token, take_token
from runyard_worker.workspace import fingerprint_of


def play(session: Session, evidence: Evidence, grading: Grading, verifier_env: Mapping[str, str]) -> None:
    """Runs the agent and grades its work, phase by phase, into `evidence`."""
    continuation, declared = evidence.continuation, session.task.artifacts
    # An agent that works on, or a process that it left, must never share a sandbox with the checks.
    evidence.on_a_copy = bool(continuation) or grading.isolation == "snapshot"
    verifier = Verifier(
        session.lease, session.sandbox, session.task, session.folder, verifier_env, session.artifacts
    )
    with session.clock.aside():
        before = fingerprint_of(session.sandbox, declared)
    while True:
        with timed_checks(verifier, session.clock, grading.every_s, evidence):
            evidence.stop_reason = _work(session)
        with session.clock.aside():
            _inspect(session, evidence)
            if declared:
                evidence.touched_artifacts = fingerprint_of(session.sandbox, declared) != before
            evidence.grade = grade = check_copy(verifier) if evidence.on_a_copy else verifier.grade()
            session.phases.append(_phase(session, evidence.stop_reason, grade, grading))
            if (
                continuation is None
                or session.phases[-1].passed
                or evidence.stop_reason != "completed"
                or len(session.phases) >= continuation.max_phases
                or session.is_spent
            ):
                return
            _send_back(session, continuation, grade)


def _work(session: Session) -> StopReason:
    """The only part that holds a token, and the only one in which the gateway's key works."""
    store, said = session.host.store, None
    with session.clock.aside():
        take_token(store, session.lease)
    with ExitStack() as access:
        if session.model:
            session.model.key = access.enter_context(session.host.gateway.access(session.model.ledger))
        with suppress(Halted):
            said = agent_for(session.arm)(session)
    with session.clock.aside():
        return_token(store, session.lease)
    return session.conclude(said)


def _inspect(session: Session, evidence: Evidence) -> None:
    evidence.aftermath = session.sandbox.aftermath()
    evidence.changes = session.baseline.compare(session.sandbox, session.artifacts)
    if reason := evidence.could_not_start():
        raise Unmeasured("agent_setup", reason)


def _phase(session: Session, stop_reason: StopReason, grade: Grade, grading: Grading) -> Phase:
    so_far = (session.model.ledger.measures() if session.model else {}) | {
        "agent_seconds": session.clock.agent_seconds
    }
    own = {
        name: None
        if (total := so_far.get(name)) is None
        else round(total - sum(getattr(p, name) or 0 for p in session.phases), 9)
        for name in ("agent_seconds", "turns", "input_tokens", "output_tokens", "cost_usd")
    }
    passed = grade.passes(grading.pass_threshold)
    return Phase(reward=grade.rewards["reward"], passed=passed, stop_reason=stop_reason, **own)


def _send_back(session: Session, continuation: Continuation, grade: Grade) -> None:
    """The feedback comes from the very check that gave the reward."""
    number = len(session.phases)
    (session.artifacts / "verifier.log").rename(session.artifacts / f"verifier-phase-{number}.log")
    feedback = prompt("not_accepted").format(
        phase=number + 1, seconds=round(session.clock.limit_s - session.clock.agent_seconds)
    )
    if continuation.feedback == "diagnostic" and grade.output:
        feedback += f"\n\nThe checks said:\n\n{grade.output}"
    session.transcript.event("phase", f"Phase {number} was not accepted.")
    if continuation.mode == "same_conversation":
        session.feedback = feedback
        return
    session.instruction = read_instruction(session.folder) + f"\n\n{feedback}\n".encode()
    with deliver(session.sandbox) as delivery:
        delivery.file(INSTRUCTION_FILE, session.instruction)
