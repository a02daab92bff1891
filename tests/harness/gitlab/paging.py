"""GitLab's offset pagination."""

from urllib.parse import urlencode

from harness.front import Response


def paged(instance, request, rows, render, most=100):
    """One page of `rows`. Those that `render` turns to None are dropped after paging, leaving it short."""
    query = request.query
    size, number = min(int(query.get("per_page", 20)), most), max(int(query.get("page", 1)), 1)
    last = max(1, -(-len(rows) // size))
    links = {"prev": number > 1 and number - 1, "next": number < last and number + 1, "first": 1}
    headers = {
        "X-Page": number,
        "X-Per-Page": size,
        "X-Prev-Page": links["prev"] or "",
        "X-Next-Page": links["next"] or "",
    }
    if instance.totals and len(rows) <= 10_000:
        links["last"] = last
        headers |= {"X-Total": len(rows), "X-Total-Pages": last}
    address = f"http://{request.headers['host']}{request.path}"
    headers["Link"] = ", ".join(
        f'<{address}?{urlencode({**query, "page": page})}>; rel="{name}"'
        for name, page in links.items()
        if page
    )
    shown = map(render, rows[(number - 1) * size : number * size])
    return Response(200, [row for row in shown if row is not None], headers)
