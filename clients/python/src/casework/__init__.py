"""Workers and an API client for casework. Learn `Worker` and `Client` first; `types` has the API's bodies."""

from . import types
from ._call import Call
from ._client import Client
from ._errors import Permanent, Problem, Retry, Unreachable
from ._listing import Listing, Page
from ._worker import Worker

__all__ = ["Call", "Client", "Listing", "Page", "Permanent", "Problem", "Retry", "Unreachable", "Worker", "types"]
