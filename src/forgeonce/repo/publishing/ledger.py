"""What cannot be read from a forge, in SQLite: heads, publications, and "we asked and never heard"."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from forgeonce.digest import digest_bytes
from forgeonce.errors import InputError, UnverifiedError
from forgeonce.repo.projection import Page, check_succession
from forgeonce.repo.publishing.next_step import Record

SCHEMA_VERSION = 1
_SCHEMA = (
    "CREATE TABLE heads (project TEXT PRIMARY KEY, source BLOB NOT NULL)",
    "CREATE TABLE publications (project TEXT PRIMARY KEY, final INTEGER NOT NULL, record BLOB NOT NULL)",
    "CREATE TABLE pushes (plan TEXT, project TEXT, server TEXT, heads BLOB NOT NULL,"
    " PRIMARY KEY (plan, project, server))",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


class Pushes(msgspec.Struct, frozen=True):
    """The heads that one plan file has stored, oldest first. The last is its saved ETag."""

    heads: tuple[str, ...] = ()
    refused: bool = False
    """`publish` pushed the last by itself and could not begin, so it may push a corrected plan too."""


class Ledger:
    """Any thread or process may call. A call blocks, is one transaction, and is on disk when it returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "ledger.sqlite"

    def head(self, project: str) -> bytes | None:
        """The live head's bytes."""
        rows = self._select("SELECT source FROM heads WHERE project = ?", project)
        return rows[0] if rows else None

    def swap_head(self, project: str, source: bytes, expected: str | None) -> str | None:
        """Gives the head that was live, and replaces it only if that is `expected`."""
        with self._writing() as db:
            if (live := _live(db, project)) == expected:
                db.execute("REPLACE INTO heads VALUES (?, ?)", (project, source))
        return live

    def drop_head(self, project: str, head: str) -> None:
        """Forget that plan, if it is still the live one."""
        with self._writing() as db:
            if _live(db, project) == head:
                db.execute("DELETE FROM heads WHERE project = ?", (project,))

    def record(self, project: str) -> Record | None:
        rows = self._select("SELECT record FROM publications WHERE project = ?", project)
        return msgspec.json.decode(rows[0], type=Record) if rows else None

    def unfinished(self) -> list[Record]:
        rows = self._select("SELECT record FROM publications WHERE NOT final")
        return [msgspec.json.decode(row, type=Record) for row in rows]

    def page(self, after: str, most: int) -> Page:
        query = "SELECT record FROM publications WHERE project > ? ORDER BY project LIMIT ?"
        found = [
            msgspec.json.decode(row, type=Record).projection for row in self._select(query, after, most + 1)
        ]
        return Page(tuple(found[:most]), found[most - 1].project.id if len(found) > most else None)

    def begin(self, record: Record) -> Record | None:
        """The project's one publication: an earlier one, or this if its head is still the live one."""
        project = record.projection.project
        with self._writing() as db:
            if _live(db, project.id) == project.head:
                row = (project.id, msgspec.json.encode(record))
                db.execute("INSERT OR IGNORE INTO publications VALUES (?, 0, ?)", row)
            return _record(db, project.id)

    def change(self, project: str, change: Callable[[Record], Record]) -> Record:
        """Move a publication on, by the table's rules. An ending stands, but may learn its repository.

        A success goes on to learn of its settings, and of its repository's deletion.
        """
        with self._writing() as db:
            old = _record(db, project)
            if old is None:
                raise UnverifiedError("ledger_unavailable", f"{self._path} was emptied while in use.")
            new = change(old)
            if old.projection.closed or (old.projection.final and new.status != old.status):
                known = old.projection.publication.repository or new.projection.publication.repository
                new = old.having(repository=known)
            check_succession(old.projection, new.projection)
            if new != old:
                row = (not new.projection.unfinished, msgspec.json.encode(new), project)
                db.execute("UPDATE publications SET final = ?, record = ? WHERE project = ?", row)
        return new

    def pushes(self, key: tuple[str, str, str]) -> Pushes:
        rows = self._select("SELECT heads FROM pushes WHERE (plan, project, server) = (?, ?, ?)", *key)
        return msgspec.json.decode(rows[0], type=Pushes) if rows else Pushes()

    def save_pushes(self, key: tuple[str, str, str], pushes: Pushes) -> None:
        with self._writing() as db:
            db.execute("REPLACE INTO pushes VALUES (?, ?, ?, ?)", (*key, msgspec.json.encode(pushes)))

    def _select(self, query: str, *arguments: str | int) -> list[bytes]:
        if not self._path.exists():
            return []
        with self._connected() as db:
            return [row[0] for row in db.execute(query, arguments)] if self._version(db) else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as db:
            db.execute("BEGIN IMMEDIATE")
            if not self._version(db):
                if not (ignore := self.folder / ".gitignore").exists():
                    ignore.write_bytes(b"*\n")
                for statement in _SCHEMA:
                    db.execute(statement)
            yield db
            db.execute("COMMIT")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as db:
                # By default a commit is the journal's deletion, which a power cut can undo.
                db.execute("PRAGMA journal_mode = TRUNCATE")
                db.execute("PRAGMA secure_delete = ON")  # A plan that is dropped may have held a secret.
                yield db
        except (OSError, sqlite3.OperationalError) as error:
            raise UnverifiedError("ledger_unavailable", f"Cannot use {self._path}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise InputError("bad_ledger", f"{self._path} is damaged: {error}. Move it away.") from None

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > SCHEMA_VERSION:
            raise InputError(
                "bad_ledger", f"{self._path} has schema {version}, from a newer forgeonce. Upgrade."
            )
        return version


def _live(db: sqlite3.Connection, project: str) -> str | None:
    row = db.execute("SELECT source FROM heads WHERE project = ?", (project,)).fetchone()
    return digest_bytes(row[0]) if row else None


def _record(db: sqlite3.Connection, project: str) -> Record | None:
    row = db.execute("SELECT record FROM publications WHERE project = ?", (project,)).fetchone()
    return msgspec.json.decode(row[0], type=Record) if row else None
