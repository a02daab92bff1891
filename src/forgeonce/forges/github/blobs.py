"""Many files in one GraphQL request. It gives only text, which may be cut or recoded, so each is hashed."""

from collections.abc import Sequence

from msgspec import Struct

from forgeonce.errors import ForgeonceError
from forgeonce.forges.github.api import Api
from forgeonce.forges.paging import is_blob

BATCH = 50


class _Blob(Struct):
    oid: str = ""
    text: str | None = None


class _Found(Struct):
    repository: dict[str, _Blob | None]


async def read_texts(api: Api, repo: str, sha: str, paths: Sequence[str]) -> dict[str, bytes]:
    """Those of the files that come exact to the byte. None of them if the request fails."""
    owner, _, name = repo.partition("/")
    keys = {f"f{number}": path for number, path in enumerate(paths)}
    declared = "".join(f", ${key}: String!" for key in keys)
    fields = " ".join(f"{key}: object(expression: ${key}) {{ ...blob }}" for key in keys)
    query = (
        f"query($owner: String!, $name: String!{declared}) "
        f"{{ repository(owner: $owner, name: $name) {{ {fields} }} }} fragment blob on Blob {{ oid text }}"
    )
    variables = {"owner": owner, "name": name} | {key: f"{sha}:{path}" for key, path in keys.items()}
    try:
        found = (await api.query(query, variables, _Found)).repository
    except ForgeonceError:
        return {}
    return {
        path: content
        for key, path in keys.items()
        if (blob := found.get(key))
        and blob.text is not None
        and is_blob(content := blob.text.encode(), blob.oid)
    }
