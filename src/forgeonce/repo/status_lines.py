"""What the commands print of a publication, when they do not print JSON."""

from collections.abc import Sequence

from forgeonce.repo.projection import Projection
from forgeonce.repo.settings.due_writes import title


def status(projection: Projection) -> str:
    publication, settings = projection.publication, projection.settings
    lines = {
        "status": publication.status,
        "project": projection.project.id,
        "head": projection.project.head,
        "commit": publication.commit or projection.compilation.commit,
        "repository": publication.repository.url if publication.repository else "none confirmed",
        "settings": settings
        and settings.status + "".join(f"\n  {title(item)}: {item.state}" for item in settings.items),
        "problem": publication.problem and f"{publication.problem.code}: {publication.problem.detail}",
    }
    return "\n".join(f"{name}: {value}" for name, value in lines.items() if value)


def listing(projections: Sequence[Projection]) -> str:
    """A line for each: its project, status, repository and any problem's code, with tabs between."""
    lines = []
    for each in projections:
        problem = [each.publication.problem.code] if each.publication.problem else []
        lines.append("\t".join([each.project.id, each.publication.status, each.project.repository, *problem]))
    return "\n".join(lines) or "There are no publications."
