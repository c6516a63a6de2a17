# verbose: findings show although the hook passes. require_serial: one correction for the commit.
- id: provenance
  name: provenance
  description: Report watermarked functions. Installs its own copy, with torch.
  entry: provenance-hook
  language: python
  types_or: [python, pyi, jupyter]
  require_serial: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- id: provenance-installed
  name: provenance
  description: Report watermarked functions, with the provenance-hook that is on PATH.
  entry: provenance-hook
  language: system
  types_or: [python, pyi, jupyter]
  require_serial: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
