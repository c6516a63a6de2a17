name: provenance

# This event runs the workflow of the default branch, so a pull request cannot change it.
# Never check out or run the pull request's code here: the job has the key.
on:
  pull_request_target:
  push:
    branches: [main] # Fills the caches, which pull requests may only be able to read.

permissions:
  contents: read

jobs:
  scan:
    runs-on: ubuntu-latest
    env:
      PULL_REQUEST: ${{ github.event.pull_request.number }}
      BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
      TIP: ${{ github.event.pull_request.head.sha || github.sha }}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }}
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Cache the model
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: provenance-model-${{ hashFiles('provenance.toml', 'pyproject.toml') }}
      - name: Cache the scores
        uses: actions/cache@v4
        with:
          path: ~/.cache/provenance
          key: provenance-scores-${{ github.run_id }}
          restore-keys: provenance-scores-
      - name: Install
        env:
          PROVENANCE_SOURCE: ${{ vars.PROVENANCE_SOURCE }}
        run: |
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install "${PROVENANCE_SOURCE:?set it to git+URL@COMMIT}"
      - name: Scan
        env:
          PROVENANCE_KEY: ${{ secrets.PROVENANCE_KEY }}
        run: |
          options=(--download --format github)
          if [ -f provenance-baseline.json ]; then options+=(--baseline provenance-baseline.json); fi
          if [ -n "$PULL_REQUEST" ]; then
            git fetch --quiet origin "refs/pull/$PULL_REQUEST/head"
          else
            options+=(--exit-zero)
          fi
          provenance scan "$BASE..$TIP" "${options[@]}"
