"""From the reports to the findings that count. In the order of a run:

1. `placement` ties the findings to the head, with `line_breaks` and `line_mapping` to mend their numbers.
   `coverage` finds out which files each tool saw. Those two read, through `committed_files`. All else here
   is pure.
2. `novelty` tells which findings the base did not have.
3. `selection` applies the filter, by the diff's `changed_lines` and what counts as `syntax_errors`.
4. `muting` drops and regrades findings as the configuration says, and `masking` blanks their secrets.
5. `evidence` says what an absent finding proves, and `gate` whether the run fails.
"""
