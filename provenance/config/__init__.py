"""Settings, keys and the folders they live in."""
