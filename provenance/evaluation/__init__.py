"""What `provenance eval` does: make marked samples, edit them, and compare detectors."""
