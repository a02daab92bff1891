"""A parser for each row of `format_table` but plain text. `jsonfile` and `xmlfile` decode for them."""
