"""The commit hook."""
