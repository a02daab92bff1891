"""Reading in few requests: once for all callers, pages in waves, and files in batches."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Generic, TypeVar

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import Forge, ReadsInBatches
from forgeonce.tasks import together

T = TypeVar("T")
MAX_PAGES = 1000


class Once(Generic[T]):
    """A read that is made once, however many callers ask. A failure is not remembered."""

    def __init__(self, read: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._read = read
        self._lock = asyncio.Lock()
        self._value: list[T] = []

    async def __call__(self) -> T:
        async with self._lock:
            if not self._value:
                self._value.append(await self._read())
        return self._value[0]


async def all_pages(
    page: Callable[[int], Coroutine[Any, Any, tuple[list[T], int]]], *, expected: int = 1
) -> list[T]:
    """Every row of a numbered listing, in as few round trips as its headers allow.

    `page(n)` gives the rows and the highest page number that the reply proves to exist, so a short page
    never ends a listing. The first `expected` pages are read at once.
    """
    rows: list[T] = []
    done, last = 0, expected
    while done < last:
        if last > MAX_PAGES:
            raise RejectedError("listing_too_long", f"The forge lists more than {MAX_PAGES} pages.")
        wave = await together(page(n) for n in range(done + 1, last + 1))
        done = last
        for found, known in wave:
            rows += found
            last = max(last, known)
    return rows


def files_per_read(forge: Forge) -> int:
    return forge.files_per_read if isinstance(forge, ReadsInBatches) else 1


async def read_files(forge: Forge, repo: str, sha: str, paths: Sequence[str]) -> list[bytes | None]:
    """Each file's bytes at a commit, or null, in as few requests as the forge allows."""

    async def read(batch: Sequence[str]) -> list[bytes | None]:
        found: dict[str, bytes | None] = {}
        if len(batch) > 1 and isinstance(forge, ReadsInBatches):
            found |= await forge.exact_files(repo, sha, batch)
        rest = [path for path in batch if path not in found]
        found |= zip(rest, await together(forge.file(repo, sha, path) for path in rest), strict=True)
        return [found[path] for path in batch]

    size = files_per_read(forge)
    batches = await together(read(paths[at : at + size]) for at in range(0, len(paths), size))
    return [content for batch in batches for content in batch]
