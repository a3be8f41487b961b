# Does one of the service's jobs on one of CI's own machines. Copy this to .github/workflows/ of a
# private repository that can reach those machines; docs/runners.md lists the variables to set.
name: triage job
# The service finds its run by this title.
run-name: ${{ inputs.name }}

on:
  workflow_dispatch:
    inputs:
      name:
        description: Tells this run from all others
        required: true
      runner:
        description: The runner label
        required: true
      job:
        description: The packed job, or the git blob that holds it
        required: true

permissions:
  contents: read

jobs:
  job:
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 360
    steps:
      - name: Set up
        env:
          CONFIGURATION: ${{ vars.TRIAGE_TOML }}
          PYTHON: ${{ vars.TRIAGE_PYTHON }}
          SOURCE: ${{ vars.TRIAGE_SOURCE }}
        run: |
          printf '%s\n' "$CONFIGURATION" > "$RUNNER_TEMP/triage.toml"
          if [ -n "$SOURCE" ]; then
            "${PYTHON:-python3}" -m venv "$RUNNER_TEMP/triage"
            "$RUNNER_TEMP/triage/bin/pip" install --quiet "$SOURCE"
            # Only the command goes on PATH, where this Python would hide the one under test.
            mkdir "$RUNNER_TEMP/triage-bin"
            ln -s "$RUNNER_TEMP/triage/bin/triage" "$RUNNER_TEMP/triage-bin/"
            echo "$RUNNER_TEMP/triage-bin" >> "$GITHUB_PATH"
          fi

      # The only step with a token. It runs none of the project's code.
      - name: Fetch the job and the source
        env:
          GITHUB_TOKEN: ${{ secrets.TRIAGE_SOURCE_TOKEN || github.token }}
          TRIAGE_JOB: ${{ inputs.job }}
        run: exec triage job fetch "$RUNNER_TEMP/triage-job"

      # Ends before the job's own limit, so that the finished runs are still uploaded.
      - name: Run the job
        timeout-minutes: 330
        env:
          TRIAGE_CONFIG: ${{ runner.temp }}/triage.toml
        run: exec triage job run "$RUNNER_TEMP/triage-job"

      - name: Upload the results
        if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: triage-job
          path: ${{ runner.temp }}/triage-job/results
          retention-days: 7
          overwrite: true
