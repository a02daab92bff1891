"""The parsers for `format_table`, but for plain text. `jsonfile` and `xmlfile` decode for them."""
