"""Tools' own JSON and XML.

`layouts` has a row for each tool, by which `reader` reads its report and `fixes` its suggested edits.
`unread_json` knows other tools' JSON just well enough to say which flag to use instead.
"""
