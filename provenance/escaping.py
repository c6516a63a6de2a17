"""Names, paths and source are other people's text, and must not steer a terminal."""


def printable(text: str, keep: str = "") -> str:
    """Spell out control, direction-changing and undecodable characters."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def line_start(text: str) -> str:
    """Printable, and no command to a CI runner that reads our output."""
    shown = printable(text).replace("##[", "#\\#[").replace("##vso[", "#\\#vso[")
    return f"./{shown}" if shown.lstrip().startswith("::") else shown
