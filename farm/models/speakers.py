"""The dialect in which we ourselves talk to each kind of endpoint."""

from farm.models.dialects import anthropic, chat, gemini, responses
from farm.models.dialects.base import Speaker
from farm.settings import ModelSettings

_SPEAKERS: dict[str, Speaker] = {"openai": chat, "anthropic": anthropic, "gemini": gemini}
SPOKEN_APIS = tuple(_SPEAKERS)


def speaker_for(model: ModelSettings) -> Speaker:
    return responses if model.uses_responses else _SPEAKERS[model.api]
