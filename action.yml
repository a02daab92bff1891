name: forgeonce
description: Publish linter and policy findings on a pull request, one thread each, however often the job is rerun.
branding:
  icon: message-square
  color: blue

inputs:
  reports:
    description: Report files, one a line, each as PATH or SOURCE=PATH.
  run:
    description: Whether to run the linters of the target branch's .forgeonce.yaml. They do not get the token.
    default: "false"
  exec:
    description: Linters to run, one a line, each as SOURCE=COMMAND. They do not get the token.
  baseline:
    description: The merge base's report files, one a line, each as PATH or SOURCE=PATH. `exec` needs none.
  filter:
    description: >-
      Which findings to publish (new, added, context, file or all). By default the new ones, or for a report
      without a baseline, those on added lines.
  fail-on:
    description: The lowest severity that fails the job (none, info, warning or error).
    default: none
  channel:
    description: Jobs that publish apart take a channel each.
    default: forgeonce
  note:
    description: A Markdown file to put in the summary.
  args:
    description: Further arguments of `forgeonce review`, one a line, such as --merge or --max-threads=20.
  token:
    description: The bot's token.
    default: ${{ github.token }}
  doctor:
    description: Whether to print the report of `forgeonce doctor` first.
    default: "false"
  retry-delay:
    description: Seconds to wait before each of two further runs, when an outcome is unknown (exit 75).
    default: "30"
  python:
    description: The interpreter to install with, 3.11 or later.
    default: python3
  extras:
    description: Set it to `policy` to install that extra at once. Otherwise it is added when a policy needs it.

outputs:
  decision:
    description: APPROVE, REVIEW or BLOCK. It and the counts are empty if no pull request was judged.
    value: ${{ steps.publish.outputs.decision }}
  findings:
    description: How many findings count under the filter, the policy's too.
    value: ${{ steps.publish.outputs.findings }}
  errors:
    description: How many of those are errors.
    value: ${{ steps.publish.outputs.errors }}
  warnings:
    description: How many are warnings.
    value: ${{ steps.publish.outputs.warnings }}
  infos:
    description: How many are for information.
    value: ${{ steps.publish.outputs.infos }}
  posted:
    description: How many have a thread.
    value: ${{ steps.publish.outputs.posted }}
  merged:
    description: Whether the pull request is merged, as true or false.
    value: ${{ steps.publish.outputs.merged }}
  complete:
    description: Whether the pull request was judged and every linter completed, as true or false.
    value: ${{ steps.publish.outputs.complete }}

runs:
  using: composite
  steps:
    # -I keeps Python from importing modules that a pull request put in the working folder.
    - name: Install forgeonce
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_EXTRAS: ${{ inputs.extras }}
      run: |
        "$INPUT_PYTHON" -I "$GITHUB_ACTION_PATH/install.py" "$RUNNER_TEMP/forgeonce" "$INPUT_EXTRAS"

    - name: Publish
      id: publish
      shell: bash
      env:
        FORGEONCE_TOKEN: ${{ inputs.token }}
        JOB_TOKEN: ${{ github.token }}
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_EXEC: ${{ inputs.exec }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FILTER: ${{ inputs.filter }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_CHANNEL: ${{ inputs.channel }}
        INPUT_NOTE: ${{ inputs.note }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_DOCTOR: ${{ inputs.doctor }}
        INPUT_RETRY_DELAY: ${{ inputs.retry-delay }}
      run: |
        forgeonce="$RUNNER_TEMP/forgeonce/bin/forgeonce"
        counts=$(mktemp "$RUNNER_TEMP/forgeonce-counts.XXXXXX")
        args=("--fail-on=$INPUT_FAIL_ON" "--channel=$INPUT_CHANNEL" "--output=counts=$counts")
        add_lines() {
          while read -r line; do
            if [ -n "$line" ]; then args+=("$1$line"); fi
          done <<< "${2//$'\r'/}"
        }
        case "$INPUT_RUN" in
          true) args+=(--run) ;;
          false | "") ;;
          *) echo "error: The input run takes true or false. For a command, use exec." >&2; exit 2 ;;
        esac
        add_lines --exec= "$INPUT_EXEC"
        add_lines --baseline= "$INPUT_BASELINE"
        add_lines --filter= "$INPUT_FILTER"
        add_lines --note= "$INPUT_NOTE"
        add_lines "" "$INPUT_ARGS"
        args+=(--)
        add_lines "" "$INPUT_REPORTS"

        # The job's own token differs in each run, and so cannot sign the cache. It need not: this folder
        # is emptied for each job, and GitHub keeps each pull request's caches apart.
        if [ -z "${FORGEONCE_CACHE_DIR:-}" ]; then
          export FORGEONCE_CACHE_DIR="$RUNNER_TEMP/forgeonce-cache"
          if [ "$FORGEONCE_TOKEN" = "$JOB_TOKEN" ] && [ -z "${GITEA_ACTIONS:-}" ]; then
            export FORGEONCE_CACHE_SECRET="${FORGEONCE_CACHE_SECRET:-kept-apart-by-the-runner}"
          fi
        fi
        unset JOB_TOKEN

        # The review that follows meets whatever stops doctor, and retries where that helps.
        if [ "$INPUT_DOCTOR" = true ]; then "$forgeonce" doctor "--channel=$INPUT_CHANNEL" || true; fi
        for attempt in 1 2 3; do
          status=0
          "$forgeonce" review "${args[@]}" || status=$?
          if [ "$status" != 75 ] || [ "$attempt" = 3 ]; then break; fi
          sleep "$INPUT_RETRY_DELAY"
        done
        cat "$counts" >> "${GITHUB_OUTPUT:-/dev/null}"
        exit "$status"
