import secrets
from types import SimpleNamespace

import pytest

from runyard_core.results.usage import Usage
from runyard_core.store.requests import Amounts, Observation, Request, Shape
from tests.rig.state import Requests


@pytest.fixture
def rates(yard, store, redis_server):
    def begin(sweep=None, **limits):
        yard.subscribe(**limits)
        made.sweep = yard.submit(pool=["s"], repetitions=9, **(sweep or {}))
        yard.announce()
        made.attempt = yard.start()

    def reserve(most=0, least=0, model="m", request=None, waited_s=0, attempt=None, rate="tpm"):
        made.last = request or Request(secrets.token_hex(4), attempt or made.attempt, "s", model)
        amounts = {"most": Amounts(**{rate: most}), "least": Amounts(**{rate: least})}
        return (
            Requests(store).reserve(made.last, **amounts, tokens=most, nanos=most, waited_s=waited_s).answer
        )

    def settle(tokens, request=None):
        arguments = {"counted": Amounts(tpm=tokens), "usage": Usage(tokens), "nanos": tokens}
        Requests(store).settle(request or made.last, **arguments, late_s=0, good=True)

    def age(seconds):
        for key in redis_server.client.keys(f"{store.namespace}:subscription:s:window:*"):
            for member in redis_server.client.zrange(key, 0, -1):
                redis_server.client.zincrby(key, -seconds * 1000, member)
        for key in redis_server.client.keys(f"{store.namespace}:subscription:s:observed:*"):
            redis_server.client.hincrby(key, "since_ms", -round(seconds * 1000))

    def ask(prompt_bytes=400, cap=None, api="openai", is_first=False, attempt=None):
        """Reserve by forecast, at a nano a token."""
        made.last = Request(secrets.token_hex(4), attempt or made.attempt, "s", "m")
        made.shape = Shape(prompt_bytes, prompt_bytes // 4, cap, api == "openai", is_first, 1, 1)
        arguments = {"most": made.shape, "least": Amounts(), "tokens": 0, "nanos": 0, "waited_s": 0}
        return Requests(store).reserve(made.last, **arguments).answer

    def answer(usage, request=None, **arguments):
        """Settle with a whole reply."""
        shape = made.shape
        counted = usage.input - (0 if shape.counts_on_arrival else usage.cache_read)
        arguments |= {"counted": Amounts(counted + usage.output, counted, usage.output), "usage": usage}
        arguments |= {"observation": Observation(shape.prompt_bytes, shape.is_first), "nanos": usage.total}
        Requests(store).settle(request or made.last, **arguments, late_s=0, good=True)

    def fill(**shape):
        """Return the requests that are granted before one must wait."""
        granted = []
        while len(granted) < 30 and ask(**shape) == "granted":
            granted.append(made.last)
        for key in redis_server.client.keys(f"{store.namespace}:subscription:s:amounts:*"):
            redis_server.client.hdel(key, "head")  # The one that waits has given up.
        return granted

    def teach(usage, took_s=0, **shape):
        assert ask(**shape) == "granted"
        answer(usage, took_s=took_s)
        age(3600)

    made = SimpleNamespace(begin=begin, reserve=reserve, settle=settle, age=age)
    made.ask, made.answer, made.fill, made.teach = ask, answer, fill, teach
    return made
