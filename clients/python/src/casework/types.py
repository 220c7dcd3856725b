"""The bodies and replies of the API."""

from .generated.types import *  # noqa: F403
