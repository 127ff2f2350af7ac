"""Picks the reply to a request.

The number of assistant turns in the request is the index of the reply. Those turns also show which
alternative a session is following, so the only state is whose turn it is where several still fit.
"""

import json
from collections import Counter

from runyard.scripted.exchange import Prompt, Rejection, Turn
from runyard.scripted.script import Conversation, Reply


class Playback:
    def __init__(self, conversations: list[Conversation]) -> None:
        self._conversations = conversations
        self._dealt: Counter[tuple[object, ...]] = Counter()

    def reply_to(self, prompt: Prompt, *, deal: bool) -> Reply:
        """Without `deal`, the next such request gets the same alternative, as a retry should."""
        index, conversation = self._conversation_for(prompt)
        alternatives = conversation.alternatives or [conversation.replies]
        likeness = [sum(map(_is_echo, prompt.turns, replies)) for replies in alternatives]
        fitting = tuple(place for place, score in enumerate(likeness) if score == max(likeness))
        turn = len(prompt.turns)
        fork = (index, prompt.model, turn, fitting)
        replies = alternatives[fitting[self._dealt[fork] % len(fitting)]]
        if turn >= len(replies) and not conversation.repeat_last:
            raise Rejection(
                400,
                f"The script has run out: conversations.{index} ends at reply {len(replies)}, and this "
                f"request asks for reply {turn + 1}. Add replies or set repeat_last.",
            )
        self._dealt[fork] += deal
        return replies[min(turn, len(replies) - 1)]

    def _conversation_for(self, prompt: Prompt) -> tuple[int, Conversation]:
        text = "\n".join(prompt.texts)
        for index, conversation in enumerate(self._conversations):
            if (
                conversation.model in (None, prompt.model)
                and conversation.tools in (None, bool(prompt.tools))
                and (conversation.prompt_contains or "") in text
            ):
                return index, conversation
        last = prompt.texts[-1] if prompt.texts else ""
        raise Rejection(
            400,
            f'No conversation in the script fits model "{prompt.model}", '
            f"{'with' if prompt.tools else 'without'} tools, and the message {last[:120]!r}.",
        )


def _is_echo(turn: Turn, reply: Reply) -> bool:
    said = [(call.name, _parsed(call.arguments_json)) for call in reply.tool_calls]
    echoed = [(name, _parsed(arguments)) for name, arguments in turn.calls]
    return turn.text.strip() == reply.text.strip() and said == echoed


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments
