"""Reading discussions: their `records`, the `predecessors` among their authors, and the `archive` of many."""
