provenance:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  environment: # The key is scoped to this one, so other jobs do not get it.
    name: provenance
    action: verify
  variables:
    GIT_DEPTH: "0"
    HF_HOME: $CI_PROJECT_DIR/.cache/huggingface
    PROVENANCE_CACHE_DIR: $CI_PROJECT_DIR/.cache/provenance
  cache:
    key: provenance
    paths: [.cache/]
    when: always
  before_script:
    - pip install torch --index-url https://download.pytorch.org/whl/cpu
    - pip install "${PROVENANCE_SOURCE:?set it to git+URL@COMMIT}"
  script:
    # From here on the files, with the settings and the baseline, are the target branch's.
    - git fetch --quiet origin "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - git checkout --quiet --force --detach FETCH_HEAD
    - set -- "HEAD..$CI_COMMIT_SHA" --download
    - if [ -f provenance-baseline.json ]; then set -- "$@" --baseline provenance-baseline.json; fi
    - provenance scan "$@" --exit-zero --format html --output provenance.html
    - provenance scan "$@"
  artifacts:
    when: always
    expose_as: Provenance report
    paths: [provenance.html]
