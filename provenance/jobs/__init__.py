"""What `check` and `scan` do, apart from their terminals."""
