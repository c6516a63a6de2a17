"""Find the Python functions that a team's own watermarked code assistant wrote."""

__version__ = "0.1.0"
