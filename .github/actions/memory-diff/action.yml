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
    description: The revision to compare with; the checkout must hold it (fetch-depth 0)
    default: ${{ github.event.pull_request.base.sha }}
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
        OUTPUT: ${{ inputs.output }}
      run: |
        mapbench="$GITHUB_ACTION_PATH/../../../build/mapbench"
        for side in base head; do
          revision=$([ "$side" = base ] && echo "$BASE" || echo HEAD)
          "$mapbench" run --profile --revisions "$revision" --build "$BUILD" \
            -o "$OUTPUT/$side" -- "$COMMAND"
        done
        "$mapbench" diff "$OUTPUT/base" "$OUTPUT/head" -o "$OUTPUT/diff" --format markdown \
          >>"$GITHUB_STEP_SUMMARY"
