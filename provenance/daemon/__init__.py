"""The warm scorer: one for each user, cache folder and version of this package."""
