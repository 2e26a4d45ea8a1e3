"""How a request to the API server fails."""

import re

from lahar_api.meta import Json

NO_REPLY = 0
_NO_RIGHT = re.compile(r'User "[^"]*" cannot ')


class ApiError(Exception):
    """The API server refused a request or, with status `NO_REPLY`, did not answer: then it may have happened."""

    def __init__(
        self, status: int, reason: str, message: str, retry_after: float = 0.0, details: Json | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.message = message
        self.retry_after = retry_after
        self.details = details or {}

    @property
    def absent(self) -> bool:
        """Whether the object does not exist. A 404 that names no object means that its kind is not being served."""
        return self.status == 404 and "name" in self.details

    @property
    def anonymous(self) -> bool:
        """Whether it was refused for having no credentials at all, as after a credential plugin has failed."""
        return self.status == 403 and 'User "system:anonymous"' in self.message

    @property
    def lacks_right(self) -> bool:
        """Whether authorization refused it. Admission refuses with the same code and reason, but in other words."""
        return self.status == 403 and bool(_NO_RIGHT.search(self.message))

    @property
    def transient(self) -> bool:
        """Whether the very same request may succeed later."""
        if self.message.startswith("admission webhook "):
            return False  # A webhook's denial can carry any code, which then says nothing about the API server.
        return self.status in (NO_REPLY, 401, 429) or self.status >= 500

    @property
    def quota_conflict(self) -> bool:
        """Whether ResourceQuota admission lost a race on the quota's status. Nothing was stored: try again."""
        return self.status == 409 and self.reason == "Conflict" and self.details.get("kind") == "resourcequotas"


class Outdated(ApiError):
    """A write rested on a view that no longer holds. The store has been brought up to date: decide again."""

    def __init__(self, message: str) -> None:
        super().__init__(409, "Conflict", message)
