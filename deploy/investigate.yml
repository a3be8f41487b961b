# Investigate one issue on your own runner. Copy this to .github/workflows/ of a private repository,
# and set there: the variable TRIAGE_SOURCE (a pip URL of triage, git+https://...@COMMIT), the
# variables TEST_PYTHON and REVIEW_REPO, and the secret TRIAGE_TOKEN (see docs/service.md).
name: investigate
run-name: investigate ${{ inputs.issue }}

on:
  workflow_dispatch:
    inputs:
      issue:
        description: The issue's URL, or OWNER/REPO#N
        required: true
      runner:
        description: The label of a runner with the device on which the test fails
        default: self-hosted

permissions: {}

concurrency: ${{ inputs.issue }}

jobs:
  investigate:
    runs-on: ${{ inputs.runner }}
    steps:
      - name: Install triage
        env:
          TRIAGE_SOURCE: ${{ vars.TRIAGE_SOURCE }}
        run: |
          python3 -m venv "$RUNNER_TEMP/triage"
          "$RUNNER_TEMP/triage/bin/pip" install --quiet "$TRIAGE_SOURCE"

      # State stays in the runner's own data folder, so a second dispatch resumes.
      - name: Investigate
        env:
          GITHUB_TOKEN: ${{ secrets.TRIAGE_TOKEN }}
          ISSUE: ${{ inputs.issue }}
          REVIEW_REPO: ${{ vars.REVIEW_REPO }}
          TEST_PYTHON: ${{ vars.TEST_PYTHON }}
        run: |
          "$RUNNER_TEMP/triage/bin/triage" investigate --json --python "$TEST_PYTHON" \
            --publish --review-repo "$REVIEW_REPO" -- "$ISSUE" > result.json
          python3 -c 'import json; print(json.load(open("result.json"))["report"])' \
            >> "$GITHUB_STEP_SUMMARY"
