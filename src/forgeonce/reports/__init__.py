"""Reads linters' reports. Anything short of a completed run is a failure, and never an empty report.

`reading` takes each report from a file, or from a command that `running` runs. `format_table` picks a parser
in `formats` or `text` by what `content` shows. The parser returns the records of `parsed`, and `paths` turns
the tool's paths into the repository's. `base` runs the same commands on the commit that a change starts from.
A command's output is `kept`, in case a policy says to read it in another way.
"""

from forgeonce.reports.reading import read_reports

__all__ = ["read_reports"]
