"""Carries out the reactions to the faults that one request meets.

- Wait: The model pauses on every worker, and then the request is sent again. A second 429 within a minute
  halves the pace of that model's requests, and each further one halves it again. The added spacing halves
  every 30 s.
- Back off: The request is sent again after a growing delay. Once three runs meet the fault, all pause. After
  `RUNYARD_PROVIDER_PATIENCE_S`, the attempt ends with the cause `provider`.
- Cool down: The subscription rests until the time that the provider states, for 35 days at most, or for an
  hour if it states none. Afterwards one request goes first, as a probe.
- Disable: The subscription is not used until `runyard subscriptions enable NAME`.
- Pass on: The agent gets the error unchanged.

When a subscription cools down or is disabled, the attempt gives its slot back. The run goes to another of the
model's subscriptions or waits, and uses up no retry. Other sessions that have made progress sit out a
cooldown of up to 120 s. A sweep with nothing to run on is `blocked`, and its status says why and until when.
"""

import asyncio
import random
import time
from dataclasses import replace
from functools import partial

import structlog

from runyard_core.results.causes import ModelSetupError, UnscoredError
from runyard_core.scheduling.fleet import WHOLE_SUBSCRIPTION
from runyard_core.store.requests import Request, RequestStore
from runyard_core.store.subscriptions import SubscriptionStore
from runyard_worker.gateway.access import ModelRoute
from runyard_worker.gateway.errors import RequestTooLargeError, SubscriptionShutError
from runyard_worker.gateway.ledger import Ledger
from runyard_worker.gateway.reactions import PLAN_WINDOW_RULES, Reaction, missing_key_hint, react
from runyard_worker.gateway.signals import ProviderSignal
from runyard_worker.gateway.waiting import Waits

_MAX_BACKOFF_S = 30
_MAX_KEY_RENEWALS = 2
_TRIES_WHEN_FORBIDDEN = 2
_FORBIDDEN_RUNS_THAT_DISABLE = 3

log = structlog.get_logger(__name__)


class Recovery:
    def __init__(
        self,
        route: ModelRoute,
        ledger: Ledger,
        waits: Waits,
        requests: RequestStore,
        subscriptions: SubscriptionStore,
        patience_s: float,
    ) -> None:
        self._route, self._ledger, self._call_store = route, ledger, waits.call_store
        self._requests, self._subscriptions, self._patience_s = requests, subscriptions, patience_s
        self._failures = self._key_renewals = self._times_forbidden = 0
        self._first_failure_at: float | None = None

    async def after_fault(self, reaction: Reaction, signal: ProviderSignal, request: Request) -> float:
        """Return how many seconds to wait before sending again, or end the session with `RefusedError`."""
        if reaction.renew_key and await self._renew_key():
            return 0
        store = self._requests
        self._failures += 1
        backoff_s = min(_MAX_BACKOFF_S, 0.5 * 2 ** min(self._failures - 1, 10)) * random.uniform(0.5, 1)
        ending: UnscoredError
        match reaction.action:
            case "wait":
                # A repeated hint of zero seconds must not become a tight loop.
                pause_s = reaction.seconds or backoff_s
                await self._call_store(store.throttle, request, pause_s, slow_down=reaction.slow_down)
                return pause_s * random.uniform(1, 1.1)
            case "back_off":
                self._first_failure_at = self._first_failure_at or time.monotonic()
                if (left_s := self._first_failure_at + self._patience_s - time.monotonic()) > 0:
                    delay_s = min(left_s, max(reaction.seconds or 0, backoff_s))
                    await self._call_store(store.report_error, request, delay_s, throttles=reaction.slow_down)
                    return delay_s
                ending = UnscoredError("provider", f"no answer after {self._failures} tries: {signal}")
            case "forbidden":
                self._times_forbidden += 1
                if self._times_forbidden < _TRIES_WHEN_FORBIDDEN:
                    return backoff_s
                ending = await self._give_up_forbidden(reaction, signal, request)
            case "too_large":
                ending = RequestTooLargeError(request.subscription, str(signal))
            case "misconfigured":
                ending = ModelSetupError(
                    f"{self._route.subscription.url} answered {signal}; check the model's id, the server's "
                    f'options, and the base_url and wire of subscription "{request.subscription}"'
                )
            case _:
                await self._suspend_subscription(reaction, signal)
                ending = SubscriptionShutError(request.subscription, str(signal))
        raise self._ledger.end(ending)

    async def after_success(self, headers: dict[str, str], request: Request, *, is_probe: bool) -> None:
        # A plan may serve a request from overage and still say that its window is used up.
        signal = ProviderSignal.parse(200, headers, {"message": "the plan's usage window is used up"})
        if (reaction := react(signal, PLAN_WINDOW_RULES)).action == "cool":
            await self._suspend_subscription(reaction, signal)
        elif is_probe:
            await self._call_store(self._requests.end_cooldown, request)

    async def _renew_key(self) -> bool:
        # The bound is for a command that prints another bad key each time.
        self._key_renewals += 1
        if self._key_renewals > _MAX_KEY_RENEWALS:
            return False
        try:
            with self._ledger.clock.paused():
                return await self._route.provider.renew_key()
        except UnscoredError as error:
            raise self._ledger.end(error) from error

    async def _give_up_forbidden(
        self, reaction: Reaction, signal: ProviderSignal, request: Request
    ) -> UnscoredError:
        """Return the attempt's ending. One run's 403 may concern only that run."""
        count = partial(self._subscriptions.count_forbidden, request.subscription, request.model)
        runs = await self._call_store(asyncio.to_thread, count, request.attempt.run)
        if runs < _FORBIDDEN_RUNS_THAT_DISABLE:
            return UnscoredError("provider", f"the request was forbidden: {signal}")
        await self._suspend_subscription(replace(reaction, action="disable"), signal)
        return SubscriptionShutError(request.subscription, str(signal))

    async def _suspend_subscription(self, reaction: Reaction, signal: ProviderSignal) -> None:
        name, action = self._route.subscription_name, reaction.action
        scope = self._route.model if reaction.model_only else WHOLE_SUBSCRIPTION
        reason = str(signal).encode(errors="replace").decode()
        reason += missing_key_hint(reaction, self._route.subscription)
        log.warning("subscription shut", subscription=name, model=scope, reaction=action, reason=reason)
        if action == "disable":
            await self._call_store(asyncio.to_thread, self._subscriptions.disable, name, reason, scope)
        else:
            seconds = max(1, reaction.seconds or 0)
            cool_down = partial(self._subscriptions.cool_down, name, seconds, reason, scope)
            await self._call_store(asyncio.to_thread, cool_down)
