"""Other people's text, made fit for a message or a log."""


def printable(text: str) -> str:
    """With a space for each character that a terminal would act on or hide, line breaks too."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def one_line(text: str) -> str:
    """Printable, with single spaces between its words."""
    return " ".join(printable(text).split())
