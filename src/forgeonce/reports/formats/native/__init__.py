"""Tools' own JSON and XML: `tools` has a row for each that `reader` reads, and `others` names the rest."""
