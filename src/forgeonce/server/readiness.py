"""Whether the server can do its work now: the forge accepts its credentials, and its queue moves."""

import asyncio
import time
from collections.abc import Callable

from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.server.accounts import Accounts
from forgeonce.server.logs import log_event

_SIGN_IN_TIMEOUT = 5.0


class Readiness:
    """Anyone may ask, so the forge's verdict on the credentials is kept for `keep` seconds."""

    def __init__(self, accounts: Accounts, trouble: Callable[[], ForgeonceError | None], keep: float) -> None:
        """`trouble` gives a reason that the process knows without a request."""
        self._accounts, self._trouble, self._keep = accounts, trouble, keep
        self._asking = asyncio.Lock()
        self._refusal: ForgeonceError | None = None
        self._ask_at = 0.0
        self._logged: str | None = None

    async def problem(self) -> ForgeonceError | None:
        """Why the server is not ready. Each change is logged."""
        async with self._asking:
            if time.monotonic() >= self._ask_at:
                self._refusal = await self._sign_in()
                self._ask_at = time.monotonic() + self._keep
        problem = self._refusal or self._trouble()
        code = problem.code if problem else None
        if code != self._logged:
            self._logged = code
            log_event("not_ready" if problem else "ready", problem)
        return problem

    async def _sign_in(self) -> ForgeonceError | None:
        try:
            await asyncio.wait_for(self._accounts.check(), _SIGN_IN_TIMEOUT)
        except TimeoutError:
            detail = f"The forge is hung or rate limiting: no answer came in {_SIGN_IN_TIMEOUT:.0f} s."
            return UnverifiedError("forge_unavailable", detail)
        except ForgeonceError as error:
            return error
        return None
