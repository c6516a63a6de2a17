"""Watermark schemes: keyed functions, sampling rules and generator presets."""
