"""Scoring on the team's own vLLM or SGLang server."""
