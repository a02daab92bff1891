"""The text of threads, the summary and the record. Pure. Others' words pass through `markdown`."""
