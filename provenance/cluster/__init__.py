"""Running the scorer on a Ray cluster. Workers get token ids, and never a key."""
