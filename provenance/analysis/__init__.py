"""The one path from spans to evidence, which every command shares."""
