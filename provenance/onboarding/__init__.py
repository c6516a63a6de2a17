"""What `init` and `doctor` do, apart from their terminals."""
