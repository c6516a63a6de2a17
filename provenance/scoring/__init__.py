"""From tokens, model output and a key to evidence. Knows nothing of git or terminals."""
