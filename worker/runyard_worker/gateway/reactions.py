"""The rules that decide how to react to a provider's error. The first rule that matches applies.

They test the provider's wording and headers first. The status is last, as it can mean many things.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from runyard_core.results.rows import StopReason
from runyard_core.spec.subscriptions import Subscription
from runyard_worker.gateway import wordings
from runyard_worker.gateway.signals import NO_ANSWER, ProviderSignal

MAX_WAIT_S = 120
DEFAULT_COOLDOWN_S = 3600


@dataclass(frozen=True)
class Reaction:
    """What to do about an error.

    - `wait`: pause this model on every worker, then send the request again.
    - `back_off`: pause only this request and send it again, until the gateway's patience runs out.
    - `cool`, `disable`: suspend the subscription, for a time or until it is enabled, and end the attempt.
    - `forbidden`: a 403 with no reason. Try once more, then end the attempt. Several runs disable the model.
    - `too_large`: end the attempt, since only a subscription with higher limits can serve it.
    - `misconfigured`: end the attempt, since the address, the model or the server is set up wrongly.
    - `pass_on`: give the error to the agent.
    """

    action: Literal[
        "wait", "back_off", "cool", "disable", "forbidden", "too_large", "misconfigured", "pass_on"
    ]
    seconds: float | None = None
    model_only: bool = False
    slow_down: bool = False
    """Space requests out: at once for `wait`, and for `back_off` once several runs have the error."""
    stop_reason: StopReason = "agent_error"
    """For `pass_on`: why the session ended, if the agent stops here."""
    renew_key: bool = False
    """For `disable`: first try with a new key, if the subscription can get one."""


@dataclass(frozen=True)
class Rule:
    name: str
    matches: Callable[[ProviderSignal], object]
    reaction: Reaction
    seconds: Callable[[ProviderSignal], float | None] = ProviderSignal.retry_after_s


_PLAN_LIMIT_CODE = "usage_limit_reached"
_TIER_CAP_CODE = "enforced_spend_limit_reached"
# 424 is Bedrock's for a model that failed, 498 Groq's for a full flex tier, and 499 a cancelled request.
_PASSING_STATUSES = (NO_ANSWER, 408, 409, 424, 425, 498, 499)

_COOL, _COOL_MODEL = Reaction("cool"), Reaction("cool", model_only=True)
_DISABLE, _DISABLE_MODEL = Reaction("disable"), Reaction("disable", model_only=True)
_SLOW_DOWN = Reaction("wait", slow_down=True)
_TOO_LARGE = Reaction("too_large")
_MISCONFIGURED = Reaction("misconfigured")
_BACK_OFF = Reaction("back_off")
_PASS_ON = Reaction("pass_on")
_REFUSAL = Reaction("pass_on", stop_reason="refusal")


def _is_throttled(signal: ProviderSignal) -> bool:
    return signal.status == 429 or signal.says(wordings.THROTTLED)


def _is_ramp_limit(signal: ProviderSignal) -> bool:
    return signal.has_code("slow_down") or (_is_throttled(signal) and signal.says(wordings.RAMP))


def _is_out_of_money(signal: ProviderSignal) -> bool:
    return signal.says(wordings.NO_MONEY) and not signal.says(wordings.TOKENS_A_MINUTE)


def _is_out_of_credit(signal: ProviderSignal) -> bool:
    return signal.status == 402 or signal.says(wordings.NO_CREDIT)


def _is_bad_key(signal: ProviderSignal) -> bool:
    has_expired = signal.status == 403 and signal.says(wordings.EXPIRED_KEY)
    return signal.status == 401 or has_expired or signal.says(wordings.BAD_KEY)


def _is_routers_account(signal: ProviderSignal) -> bool:
    faults = (_is_out_of_money, _is_out_of_credit, _is_bad_key)
    is_capped = signal.has_code(_PLAN_LIMIT_CODE, _TIER_CAP_CODE)
    return not signal.is_own_account and (is_capped or any(fault(signal) for fault in faults))


def _is_dated_spend_limit(signal: ProviderSignal) -> bool:
    return signal.says(wordings.OWN_SPEND_LIMIT) and bool(signal.stated_date_s())


def _is_overflow(signal: ProviderSignal) -> bool:
    # A limit on tokens a minute also advises a shorter prompt.
    return signal.has_code(*wordings.OVERFLOW.codes) or (
        signal.says(wordings.OVERFLOW) and not _is_throttled(signal)
    )


def _is_policy_refusal(signal: ProviderSignal) -> bool:
    return signal.status in (200, 400, 403) and signal.says(wordings.POLICY)


def _is_model_denied(signal: ProviderSignal) -> bool:
    is_missing = signal.status == 404 and signal.message_matches("model")
    is_denied = signal.status == 403 and signal.says(wordings.NO_ACCESS)
    return signal.is_own_account and (signal.has_code("model_not_found") or is_missing or is_denied)


PLAN_WINDOW_RULES = (
    Rule("model's plan window", ProviderSignal.is_model_window, _COOL_MODEL, ProviderSignal.window_reset_s),
    Rule("plan window", ProviderSignal.rejected_windows, _COOL, ProviderSignal.window_reset_s),
)
RULES = (
    Rule("safety stop", lambda s: s.says(wordings.SAFETY_STOP), _REFUSAL),
    Rule("router's account", _is_routers_account, _BACK_OFF),
    Rule("usage limit", lambda s: s.has_code(_PLAN_LIMIT_CODE), _COOL, ProviderSignal.plan_reset_s),
    Rule("tier spend cap", lambda s: s.has_code(_TIER_CAP_CODE), _COOL, ProviderSignal.next_month_s),
    Rule("in-flight budget", lambda s: s.has_code("openrouter_in_flight_budget"), _SLOW_DOWN),
    Rule("no money", _is_out_of_money, _DISABLE),
    Rule("bad key", _is_bad_key, Reaction("disable", renew_key=True)),
    Rule("daily quota", ProviderSignal.is_daily_quota, _COOL_MODEL, ProviderSignal.pacific_midnight_s),
    Rule("ramp limit", _is_ramp_limit, _SLOW_DOWN),
    *PLAN_WINDOW_RULES,
    Rule("own spend limit", _is_dated_spend_limit, _COOL, ProviderSignal.stated_date_s),
    Rule("no credit", _is_out_of_credit, _DISABLE),
    Rule("daily free cap", lambda s: s.says(wordings.FREE_CAP), _COOL, ProviderSignal.header_reset_s),
    Rule("larger than the limit", lambda s: _is_throttled(s) and s.exceeds_whole_limit(), _TOO_LARGE),
    Rule("context overflow", _is_overflow, Reaction("pass_on", stop_reason="context_overflow")),
    Rule("larger than a proxy takes", lambda s: s.status == 413 and not _is_throttled(s), _TOO_LARGE),
    Rule("wrong set-up", lambda s: s.says(wordings.WRONG_SETUP), _MISCONFIGURED),
    Rule("rejected parameter", lambda s: s.says(wordings.REJECTED_PARAMETER), _PASS_ON),
    Rule("policy", _is_policy_refusal, _REFUSAL),
    Rule("long hint", lambda s: _is_throttled(s) and (s.retry_after_s() or 0) > MAX_WAIT_S, _COOL),
    Rule("short hint", lambda s: _is_throttled(s) and s.retry_after_s() is not None, Reaction("wait")),
    Rule("bare 429", _is_throttled, Reaction("back_off", slow_down=True)),
    Rule("no access to the model", _is_model_denied, _DISABLE_MODEL),
    Rule("unexplained 403", lambda s: s.status == 403, Reaction("forbidden", model_only=True)),
    Rule("wrong address", lambda s: 300 <= s.status < 400 or s.status in (404, 405, 407), _MISCONFIGURED),
    Rule("long outage", lambda s: s.status >= 500 and (s.retry_after_s() or 0) > MAX_WAIT_S, _COOL_MODEL),
    Rule("overload", lambda s: s.status >= 500 or s.status in _PASSING_STATUSES, _BACK_OFF),
    Rule("outage in a 400", lambda s: s.status >= 400 and s.says(wordings.OUTAGE), _BACK_OFF),
    Rule("bad request", lambda s: s.status >= 400 or s.says(wordings.BAD_REQUEST), _PASS_ON),
    Rule("error in a 200", lambda s: True, _BACK_OFF),
)
"""Errors inside a 200 or a stream are read in the same way as any other.

- A 429 with a delay of up to 120 s: **Wait.**
- `slow_down`, an acceleration limit, or OpenRouter's in-flight budget: **Wait**, at a lower pace.
- A 429 with no delay; 408, 409, 424, 425, 498, 499 or 5xx; a reset; a reply that is not whole; a 400 or 422
  that describes an outage: **Back off.**
- A longer delay, a plan's usage limit or window, a spending cap with a date, or a daily quota: **Cool down.**
  If the limit is one model's, only that model does.
- No credit: **Disable** the subscription.
- A refused or expired key: Get a new key if the subscription can, and send again, twice at most. Otherwise
  **disable** it.
- A 403 that denies permission, or a 404 about the model: **Disable** that model on that subscription. With no
  subscription left, its runs are `unscored` with the cause `config`.
- A 403 that gives no known reason: Send once more, and then end the attempt with the cause `provider`. Once
  three runs meet it with no good reply between them, **disable** that model.
- A wrong set-up under any status, any other 404, or a redirect: The run is `unscored` at once with the cause
  `config`, and the provider's words.
- A request larger than a rate limit, or a 413 that does not speak of the context: The run goes to another of
  the model's subscriptions. With none left, it is `unscored` with the cause `config`.
- A context overflow, under any status: **Pass on.** If the agent stops there, the stop reason is
  `context_overflow`.
- A safety stop, such as `misalignment_policy_violation` or `bio_policy`: **Pass on**, and never send again.
  The stop reason is `refusal`. Other runs are not affected.
- A rejected parameter or header, or any other 400: **Pass on**, since the agent may ask again without it.

A wrong set-up is, for example, an unknown model id or Azure deployment, a model without tools, vLLM without
`--enable-auto-tool-choice`, llama.cpp without `--jinja`, a model that only Responses serves, or an
unsupported region.
"""


def matching_rule(signal: ProviderSignal, rules: tuple[Rule, ...] = RULES) -> Rule | None:
    return next((rule for rule in rules if rule.matches(signal)), None)


def react(signal: ProviderSignal, rules: tuple[Rule, ...] = RULES) -> Reaction:
    """Return the first matching rule's reaction, or `pass_on` if none matches."""
    rule = matching_rule(signal, rules)
    if rule is None:
        return _PASS_ON
    seconds = rule.seconds(signal)
    if rule.reaction.action == "cool" and seconds is None:
        seconds = DEFAULT_COOLDOWN_S
    if rule.reaction.action == "wait" and (seconds or 0) > MAX_WAIT_S:
        return Reaction("cool", seconds)
    return replace(rule.reaction, seconds=seconds)


def missing_key_hint(reaction: Reaction, subscription: Subscription) -> str:
    """Return what to add to a provider's complaint about a key, if none was configured."""
    lacks_key = reaction.renew_key and not subscription.worker_needs
    return "; no api_key_env is set, so no key was sent" if lacks_key else ""
