"""The dialect in which we ourselves talk to each kind of endpoint."""

from farm.models.dialects import anthropic, chat, gemini
from farm.models.dialects.base import Speaker

SPEAKERS: dict[str, Speaker] = {"openai": chat, "anthropic": anthropic, "gemini": gemini}
