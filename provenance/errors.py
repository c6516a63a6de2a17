from provenance.escaping import printable


class ProvenanceError(Exception):
    """A failure that the user can mend. Its message says how, and never holds a key."""


class UnusableSourceError(Exception):
    """A file that cannot be examined. It is listed as skipped and the run goes on."""


def describe(error: Exception) -> str:
    if isinstance(error, ProvenanceError | OSError):
        return printable(str(error), keep="\n")
    import traceback

    # Another library's message might quote a key, so a bug is told by its type and place.
    places = "".join(traceback.format_tb(error.__traceback__))
    return f"unexpected {type(error).__name__}. Please report it, with these lines:\n{places}"
