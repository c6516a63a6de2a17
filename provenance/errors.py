class ProvenanceError(Exception):
    """A failure that the user can mend. Its message says how, and never holds a key."""


class UnusableSourceError(Exception):
    """A file that cannot be examined. It is listed as skipped and the run goes on."""
