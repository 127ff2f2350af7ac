"""Says what a provider's error means, by the rules that the gateway follows."""

from runyard_core.spec.subscriptions import Subscription
from runyard_worker.gateway.call import UpstreamCall
from runyard_worker.gateway.reactions import RULES, matching_rule, missing_key_hint, react
from runyard_worker.gateway.signals import NO_ANSWER, ProviderSignal

_CONSEQUENCES = {
    "wait": "a sweep would wait and ask again",
    "back_off": "a sweep would ask again, and leave the run unscored if this went on",
    "cool": "a sweep would pause the {scope} for {seconds:,.0f} s",
    "disable": "a sweep would disable the {scope}",
    "forbidden": "a sweep would leave the run unscored, and disable the {scope} after several such runs",
    "too_large": "a sweep would need a subscription with higher limits",
    "misconfigured": "a sweep would stop the arm; check the model's id, base_url and the server's options",
    "pass_on": "a sweep would give the error to the agent, and stop an arm whose first runs all get it",
}


def explain(fault: ProviderSignal, subscription: Subscription) -> str:
    reaction, rule = react(fault), matching_rule(fault, RULES)
    scope = "model" if reaction.model_only else "subscription"
    consequence = _CONSEQUENCES[reaction.action].format(scope=scope, seconds=reaction.seconds)
    if reaction.stop_reason != "agent_error":
        consequence = f"an agent that stopped on it would end as {reaction.stop_reason}"
    meaning = f"{rule.name}: " if rule and fault.status != NO_ANSWER else ""
    return f"{fault} ({meaning}{consequence}){missing_key_hint(reaction, subscription)}"


def ends_all_checks(call: UpstreamCall) -> bool:
    """Return True if the key, the account or the host is at fault, so that no other format would do."""
    if call.fault is None:
        return False
    reaction = react(call.fault)
    is_shut = reaction.action == "disable" and not reaction.model_only
    is_limited = reaction.slow_down or reaction.action in ("wait", "cool")
    return is_shut or is_limited or call.status == NO_ANSWER


def may_pass(call: UpstreamCall) -> bool:
    """Return True for an outage, which does not show that the provider lacks the format."""
    return call.fault is not None and react(call.fault).action == "back_off"
