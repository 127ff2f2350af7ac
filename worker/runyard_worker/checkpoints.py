"""Saves a session between turns, so that a later attempt on any host can go on from there.

A checkpoint is the folder `checkpoint/` among an attempt's artifacts, which are uploaded early.
It holds only the working folder, so it stands only while the session has changed nothing else.
"""

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

from runyard_core.retry import Unmeasured
from runyard_core.store.attempts import AttemptId
from runyard_core.subscriptions import Api
from runyard_worker.gateway.ledger import Sums
from runyard_worker.output import Output
from runyard_worker.sandbox import Command
from runyard_worker.sandbox.archives import deliver
from runyard_worker.sandbox.shell import after
from runyard_worker.session import Phase, Session
from runyard_worker.workspace import written_elsewhere

FOLDER = "checkpoint"
_STATE = f"{FOLDER}/state.json"
_MOST_DELETED = 1000


class _State(BaseModel):
    format: int = 1
    image_id: str | None
    api: Api
    conversation: JsonValue
    phases: list[Phase]
    sums: Sums
    agent_seconds: float
    deleted: list[str]


class Checkpoints:
    def __init__(self, session: Session) -> None:
        self._session, self._ledger = session, session.ledger
        self._folder = session.artifacts / FOLDER
        self._written_before = written_elsewhere(session.sandbox)
        self._given_up = False

    def save(self, conversation: JsonValue) -> None:
        session, sandbox = self._session, self._session.sandbox
        if self._given_up:
            return
        with session.clock.aside():
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir()
            changes = session.baseline.compare(sandbox, self._folder)
            self._given_up = bool(
                sandbox.workdir == "/"
                or changes.truncated
                or len(changes.deleted) > _MOST_DELETED
                or not all(name.isprintable() for name in changes.deleted)
                or sandbox.aftermath().survivors
                or written_elsewhere(sandbox) - self._written_before
            )
            state = _State(
                image_id=sandbox.image_id,
                api=self._ledger.grant.subscription.api,
                conversation=conversation,
                phases=session.phases,
                sums=self._ledger.sums(),
                agent_seconds=session.clock.agent_seconds,
                deleted=[] if self._given_up else changes.deleted,
            )
            # `null` says that earlier checkpoints no longer stand either.
            (session.artifacts / _STATE).write_text(
                "null" if self._given_up else json.dumps(state.model_dump(mode="json"))
            )
            session.lease.patiently(
                lambda: session.host.service.upload(session.lease.attempt, session.artifacts)
            )

    def restore(self) -> JsonValue:
        """Brings the session to the run's latest checkpoint, and returns its conversation, if one stands."""
        session, attempt = self._session, self._session.lease.attempt
        run = session.lease.patiently(lambda: session.host.store.results.of_run(attempt.sweep, attempt.key))
        for earlier in reversed(run.history):
            with tempfile.TemporaryDirectory(prefix="runyard-") as scratch:
                folder, which = Path(scratch), AttemptId(attempt.run, earlier.number)
                session.lease.patiently(partial(session.host.service.artifacts, which, folder))
                if (folder / _STATE).is_file():
                    return self._go_on_from(folder)
        return None

    def _go_on_from(self, folder: Path) -> JsonValue:
        session, sandbox = self._session, self._session.sandbox
        try:
            state = _State.model_validate(json.loads((folder / _STATE).read_bytes()))
        except ValidationError:
            return None
        if (state.image_id, state.api) != (sandbox.image_id, self._ledger.grant.subscription.api):
            return None
        if state.deleted:
            remove = Command(["rm", "-rf", "--", *state.deleted], user="0")
            if sandbox.run(remove, Output(100).write, after(300, lambda: session.lease.lost)) != 0:
                raise Unmeasured("sandbox", "the checkpoint's deletions could not be repeated")
        if (archive := folder / FOLDER / "changes.tar.gz").is_file():
            with archive.open("rb") as files, deliver(sandbox) as delivery:
                delivery.archive(sandbox.workdir, files)
        self._ledger.go_on_from(state.sums)
        self._ledger.flags.add("resumed")
        session.phases[:] = state.phases
        session.clock.resume_from(state.agent_seconds)
        session.transcript.go_on_from(folder, state.sums.turns)
        session.transcript.event("resumed", f"Going on from a checkpoint after turn {state.sums.turns}.")
        return state.conversation
