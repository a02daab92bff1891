"""Reads a repository's settings, sends what `due_writes` finds, and reads again, until nothing is.

No write is sent twice in a run, unless the forge refused it as too early. A later run reads first, and sends
what is still missing. Where a second create would make a twin, the ledger has the time of the first, and a
later run gives that one `lag` seconds to show.
"""

import logging
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, InputError, RejectedError
from forgeonce.forges.protocols import Forge, Hosting
from forgeonce.forges.repo_settings import Change, Configures, Kind, Setting
from forgeonce.forges.tokens import without_credentials
from forgeonce.repo.plan import Plan
from forgeonce.repo.publishing.next_step import Record
from forgeonce.repo.settings import due_writes
from forgeonce.repo.settings.due_writes import key_of, title
from forgeonce.tasks import together
from forgeonce.transport.outcomes import Cause, Outcome, Write

log = logging.getLogger("forgeonce")
_OWN_WEBHOOK_SECRET = "FORGEONCE_WEBHOOK_SECRET"


class Target:
    """One plan's settings as its forge stores them, and the checks that come before any write."""

    def __init__(self, forge: Forge, hosting: Hosting, path: str, plan: Plan) -> None:
        if not isinstance(hosting, Configures):
            raise InputError(
                "unsupported", f"Settings and `internal` are not supported on {forge.site.kind}."
            )
        self.configuring = hosting.configuring(path, private=plan.visibility != "public")
        self.path, self._internal = path, plan.visibility == "internal"
        asked = plan.settings.listed(plan.branch)
        self._obstacles: dict[str, str | None] = {}
        self.wanted = due_writes.in_order(
            each for setting in asked for each in self.configuring.translate(setting)
        )

    async def obstacle(self, setting: Setting) -> str | None:
        if (key := setting.identity) not in self._obstacles:
            self._obstacles[key] = await self.configuring.obstacle(setting)
        return self._obstacles[key]

    async def check(self) -> None:
        """Raise, naming all that is known to be impossible."""
        for setting in self.wanted:
            secret_of(setting)
        obstacles = await together(map(self.obstacle, self.wanted))
        lines = [f"{title(each)}: {why}" for each, why in zip(self.wanted, obstacles, strict=True) if why]
        if self._internal and (why := await self.configuring.obstacle_to_internal()):
            lines.insert(0, f"visibility internal: {why}")
        if lines:
            listing = "".join(f"\n  {line}" for line in lines)
            raise InputError(
                "settings_unsupported", f"Nothing was created, since this cannot be set:{listing}"
            )


def secret_of(setting: Setting) -> str:
    """A webhook's secret, which is read only when it is about to be used, and is kept nowhere."""
    if not (name := setting.secret_env):
        return ""
    secret = os.environ.get(name, "").strip()
    if not (secret and secret.isprintable()):
        raise InputError("no_secret", f"Set {name} to the secret of the {title(setting)}, on one line.")
    # The server's own webhook secret counts as a credential, yet a hook that calls the server needs it.
    others = {key: value for key, value in os.environ.items() if key != _OWN_WEBHOOK_SECRET}
    if name in others and name not in without_credentials(others):
        raise InputError("no_secret", f"{name} holds a token, which the {title(setting)} must not be given.")
    return secret


class Keeper(Protocol):
    """What the publication's driver lends to its settings."""

    @property
    def record(self) -> Record: ...

    async def change(self, change: Callable[[Record], Record]) -> None:
        """One transaction of the ledger."""

    async def pause(self) -> None: ...

    async def is_in_use(self) -> bool:
        """Whether people have pushed."""

    async def check_creator(self) -> None:
        """Raise, unless the repository is known to be this publication's own."""


class SettingsRun:
    """One run, by whoever holds the project's lock."""

    def __init__(self, target: Target, keeper: Keeper, lag: float) -> None:
        self._target, self._keeper, self._lag = target, keeper, lag
        self._shown: dict[Kind, Sequence[Setting] | ForgeonceError] = {}
        self._sent: dict[str, Write[object]] = {}
        """This run's writes by `key_of`. A change that is here is not sent again."""
        self._patient_until = 0.0
        """Until when a read may still lag behind this run's writes."""

    async def run(self, stopping: Callable[[], bool]) -> None:
        changes, in_use, error = await self._read(self._target.wanted), False, None
        try:
            in_use = bool(changes) and await self._keeper.is_in_use()
            if changes and not in_use:
                await self._keeper.check_creator()
                if not await self._apply(changes, stopping):
                    return
        except ForgeonceError as caught:
            error = caught
        await self._conclude(in_use, error)

    async def _apply(self, changes: list[Change], stopping: Callable[[], bool]) -> bool:
        """Go as far as this run can. False if it was stopped, or the publication cancelled.

        Each round sends what is due or else waits, and then reads. While an earlier run's create may yet
        land, nothing is sent, so that the order holds and protection comes last.
        """
        takes_writes = True
        while changes and takes_writes:
            unsent = [change for change in changes if key_of(change) not in self._sent]
            if unsent and not any(map(self._may_yet_land, unsent)):
                for change in unsent:
                    if stopping() or self._keeper.record.projection.cancelled:
                        return False
                    if not (takes_writes := await self._send(change)):
                        break
            elif unsent or self._expects_news(changes):
                if stopping():
                    return False
                await self._keeper.pause()
                # What the forge refused as too early may be sent again.
                self._sent = {key: w for key, w in self._sent.items() if w.cause is not Cause.CHECKING}
            else:
                break
            changes = await self._read(change.setting for change in changes)
        return True

    async def _read(self, settings: Iterable[Setting]) -> list[Change]:
        """All that is due, after reading these settings' kinds. One that fails holds up no other."""
        wanted = self._target.wanted

        async def read(kind: Kind) -> None:
            names = [setting.name for setting in wanted if setting.kind == kind]
            try:
                self._shown[kind] = await self._target.configuring.read(kind, names)
            except ForgeonceError as error:
                if error.code == "unauthorized":
                    raise
                self._shown[kind] = error

        await together(map(read, dict.fromkeys(setting.kind for setting in settings)))
        return [change for gap in due_writes.compare(wanted, self._shown) for change in gap.changes]

    def _may_yet_land(self, change: Change) -> bool:
        sent_at = self._keeper.record.creating.get(key_of(change))
        return sent_at is not None and 0 <= time.time() - sent_at < self._lag

    def _expects_news(self, changes: Sequence[Change]) -> bool:
        """Whether waiting can help: the forge said that a write is done, was done already, or came early."""
        writes = (self._sent[key_of(change)] for change in changes)
        return time.monotonic() < self._patient_until and any(
            write.applied or write.cause for write in writes
        )

    async def _send(self, change: Change) -> bool:
        """False if the forge takes no writes just now, or the publication was cancelled."""
        setting, key = change.setting, key_of(change)
        try:
            secret = "" if change.action == "remove" else secret_of(setting)
            if obstacle := await self._target.obstacle(setting):
                raise InputError("settings_unsupported", obstacle)
        except (InputError, RejectedError) as error:
            self._sent[key] = Write(Outcome.REJECTED, error.detail)
            return True
        may_twin = change.action == "create" and setting.kind in due_writes.MAY_HAVE_TWINS
        intent = {key: time.time()} if may_twin else {}
        await self._keeper.change(lambda record: replace(record, creating=record.creating | intent))
        if self._keeper.record.projection.cancelled:
            return False
        log.info("%s: %s %s", self._target.path, change.action, title(setting))
        write = self._sent[key] = await self._target.configuring.write(change, secret)
        if may_twin and write.outcome not in (Outcome.APPLIED, Outcome.UNKNOWN):
            await self._keeper.change(lambda record: _without_intents(record, [key]))
        create = key_of(Change("create", setting, {}))
        was_blocked = create in self._sent and self._sent[create].cause is Cause.NAME_TAKEN
        if was_blocked and change.action == "update" and write.applied:
            del self._sent[create]  # An update may remove the row, and leave the rest to a create.
        repeats_early_write = write.cause is Cause.CHECKING and self._patient_until
        if not repeats_early_write:  # Otherwise the waiting would never end.
            self._patient_until = time.monotonic() + self._lag
        return write.outcome not in (Outcome.NOT_SENT, Outcome.THROTTLED)

    async def _conclude(self, in_use: bool, error: ForgeonceError | None) -> None:
        gaps = due_writes.compare(self._target.wanted, self._shown)
        ending = due_writes.conclude(gaps, self._sent, in_use=in_use, error=error)
        seen = [key_of(Change("create", gap.setting, {})) for gap in gaps if not (gap.changes or gap.unread)]

        def concluded(record: Record) -> Record:
            return _without_intents(record, seen).reporting(ending.report).having(problem=ending.problem)

        await self._keeper.change(concluded)
        log.info("%s: settings %s", self._target.path, ending.report.status)


def _without_intents(record: Record, keys: Sequence[str]) -> Record:
    return replace(record, creating={key: at for key, at in record.creating.items() if key not in keys})
