"""The route that forks a run."""

import tarfile

from fastapi import APIRouter

from runyard_api.lookup import find_intact_sweep, find_run, open_artifacts, run_detail
from runyard_api.planning import plan_sweep, start_sweep
from runyard_api.routes.access import SubmitterDep
from runyard_api.routes.sweeps import IdempotencyKey
from runyard_api.services import Services, ServicesDep
from runyard_core.api_models import Submission
from runyard_core.errors import BadInput, Conflict, Problem, suggestion
from runyard_core.ids import AttemptId
from runyard_core.planning.fork import fork_sweep, forks_model
from runyard_core.results.flags import ARTIFACTS_MISSING_FLAG
from runyard_core.spec.forks import REPLIES_FILE, ForkRequest

router = APIRouter(prefix="/runs/{id}", tags=["runs"])


@router.post("/fork", status_code=201)
def fork_run(
    services: ServicesDep,
    principal: SubmitterDep,
    id: str,
    request: ForkRequest,
    idempotency_key: IdempotencyKey = None,
) -> Submission:
    """Start a new sweep that replays this run up to a turn, and continues from there."""
    record, plan, run = find_run(services.store, id)
    find_intact_sweep(services.store, record.id)
    forks_model(plan, run, request)
    detail = run_detail(services.store, id)
    if detail.result is None or not detail.attempts:
        raise Conflict(f"run {id} has no finished session to fork")
    if ARTIFACTS_MISSING_FLAG in detail.result.flags:
        raise Conflict(f"run {id} was reused after its files had been deleted, so it has no recorded replies")
    attempt = AttemptId(id, detail.attempts[-1].number)
    _check_turn(request, _recorded_turns(services, attempt))
    forked, warnings = plan_sweep(services, fork_sweep(plan, run, attempt, request, record.budget))
    if request.model and request.model not in plan.terms.models:
        advice = suggestion(request.model, plan.terms.models)
        warnings.append(
            f'"{request.model}" is taken as a model id, since it is no label of the sweep; {advice}'
        )
    return Submission(id=start_sweep(services.store, principal, forked, idempotency_key), warnings=warnings)


def _recorded_turns(services: Services, attempt: AttemptId) -> int:
    with open_artifacts(services, attempt.run, attempt.fence) as file, tarfile.open(fileobj=file) as archive:
        entry = next((entry for entry in archive if entry.name == REPLIES_FILE), None)
        return sum(1 for _ in (entry and archive.extractfile(entry)) or ())


def _check_turn(request: ForkRequest, turns: int) -> None:
    if not turns:
        raise BadInput("this run has no recorded replies: it had none, or an earlier Runyard ran it")
    if request.turn > turns:
        raise BadInput(Problem(f"the run's last recorded turn is {turns}; choose an earlier one", ("turn",)))
    if request.turn == turns and (request.message or request.model):
        message = f"the session ended with turn {turns}, so nothing would go live; choose an earlier one"
        raise BadInput(Problem(message, ("turn",)))
