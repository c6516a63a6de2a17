"""The `provenance` command. Modules here import what they need when they run."""
