"""A small repository to try the tool on."""
