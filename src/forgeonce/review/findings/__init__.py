"""From what the linters reported to the findings that count, and what each source has proved."""
