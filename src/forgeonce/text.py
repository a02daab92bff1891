"""Text made fit for a message or a log."""


def printable(text: str) -> str:
    """With a space for each character that a terminal would act on or hide, line breaks too."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def one_line(text: str) -> str:
    """Printable, with single spaces between its words."""
    return " ".join(printable(text).split())


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`1 rule`, or `2 rules`. Give the `plural` if it takes more than an s."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
