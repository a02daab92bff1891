"""The parsers that `format_table` names. Those for plain text are in `reports.text`.

- Standard formats: `sarif`, `rdjson`, `rdjsonl`, `code_quality`, `checkstyle`, `junit` and
  `workflow_commands`.
- Formatters' output: `formatter_diff` and `rustfmt`.
- Tools' own JSON and XML: `native/`.

`jsonfile` and `xmlfile` decode for them.
"""
