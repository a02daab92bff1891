"""What the REST routes share."""

from urllib.parse import urlencode

from harness.front import Response

REPO = "/repos/{owner}/{name}"
ROUTES = []


def route(spec):
    """Declare a route, which is called with the world, the request and the parts.

    A path under `REPO` gets the repository in place of its owner and name.
    """

    def declare(function):
        ROUTES.append((spec, function))
        return function

    return declare


def bind(world, function):
    def call(request, **parts):
        world.caller(request)
        if "name" in parts:
            parts["repo"] = world.repo(parts.pop("owner"), parts.pop("name"), request)
        return function(world, request, **parts)

    return call


def paged(world, request, rows, render, key=None):
    """One page, with no `Link` if it is the only one. Only rows that come under a `key` have a total."""
    query = request.query
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    last = -(-len(rows) // size)
    links = {"prev": page - 1, "first": 1} if page > 1 else {}
    if page < last:
        links |= {"next": page + 1, "last": last} if world.links_last_page else {"next": page + 1}
    link = ", ".join(
        f'<{world.url}{request.path}?{urlencode({**query, "page": n})}>; rel="{rel}"'
        for rel, n in links.items()
    )
    body = [render(row) for row in rows[(page - 1) * size : page * size]]
    body = {"total_count": len(rows), key: body} if key else body
    return Response(200, body, {"Link": link} if link else {})
