"""What the forges' addresses of a file have in common."""

import re

from forgeonce.urls import segments

_RENDERED = re.compile(
    r"\.(?:md|markdown|mdown|mkdn?|mdx|rmd|qmd|rst|adoc|asciidoc|org|textile|rdoc|pod|creole|(?:media)?wiki"
    r"|csv|tsv|ipynb|svg|geojson|topojson|mmd|mermaid)$",
    re.I,
)


def file_url(tree: str, path: str, line: int | None, *, as_source: str) -> str:
    """A file under the page `tree`. One that a forge renders has lines only with the query `as_source`."""
    query = f"?{as_source}" if _RENDERED.search(path) else ""
    return f"{tree}/{segments(path)}" + (f"{query}#L{line}" if line else "")
