name: Memory, base against pull request
description: Measures a command at both revisions, and puts the difference in the job summary.

inputs:
  command:
    description: The command to measure, run at the top of each revision's tree
    required: true
  build:
    description: The shell command that builds a revision
    default: make
  base:
    description: >-
      The revision to compare with; the checkout must hold it (fetch-depth 0). By default it is
      the one that the pull request's merge commit was made from, or else the merge base.
    default: ""
  threshold:
    description: Fail if the heap or the footprint has grown by this many percent
    default: ""
  output:
    description: The folder for the results and the page
    default: mapbench-results

runs:
  using: composite
  steps:
    - shell: bash
      run: make -C "$GITHUB_ACTION_PATH/../../.." deps-build deps-run all
    # Inputs go through the environment, so that they stay text.
    - shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        BUILD: ${{ inputs.build }}
        BASE: ${{ inputs.base }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha }}
        EVENT_HEAD: ${{ github.event.pull_request.head.sha }}
        THRESHOLD: ${{ inputs.threshold }}
        OUTPUT: ${{ inputs.output }}
      run: |
        mapbench="$GITHUB_ACTION_PATH/../../../build/mapbench"
        # The event's base may be older than the one that HEAD was merged onto.
        if [ -z "$BASE" ] && [ "$(git rev-parse -q --verify HEAD^2)" = "${EVENT_HEAD:-none}" ]; then
          BASE=HEAD^1
        elif [ -z "$BASE" ]; then
          BASE=$(git merge-base "$EVENT_BASE" HEAD)
        fi
        for side in base head; do
          revision=$([ "$side" = base ] && echo "$BASE" || echo HEAD)
          "$mapbench" run --profile --revisions "$revision" --build "$BUILD" \
            -o "$OUTPUT/$side" -- "$COMMAND"
        done
        "$mapbench" diff "$OUTPUT/base" "$OUTPUT/head" -o "$OUTPUT/diff" --format markdown \
          ${THRESHOLD:+--threshold "$THRESHOLD"} >>"$GITHUB_STEP_SUMMARY"
