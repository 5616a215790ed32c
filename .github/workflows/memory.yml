# Spreads the gated workloads over several machines, then gates and reports on all of them.
name: Memory budgets

on: [push, pull_request]

permissions:
  contents: read

jobs:
  measure:
    runs-on: ubuntu-latest
    container: debian:13
    strategy:
      matrix:
        # Together these are GATED in the Makefile: a missing one fails the gate.
        workloads: ["build,prefork,overlap", "shell,threads,buildids", "jit,systemwide,callgraph"]
    steps:
      - uses: actions/checkout@v6
      - run: apt-get update && apt-get install -y make && make deps-build deps-run all
      - run: >
          build/mapbench bench --workload ${{ matrix.workloads }}
          --allocator glibc --runs 1 --no-profiles -o out
      - uses: actions/upload-artifact@v6
        with:
          name: results-${{ strategy.job-index }}
          path: out/results.json

  gate:
    needs: measure
    runs-on: ubuntu-latest
    container: debian:13
    steps:
      - uses: actions/checkout@v6
      - run: apt-get update && apt-get install -y make && make deps-build deps-run all
      - uses: actions/download-artifact@v7
        with:
          pattern: results-*
          path: shards
      - run: build/mapbench render shards/*/results.json -o report
      - run: >
          build/mapbench gate shards/*/results.json --budgets results/budgets.toml
          --markdown "$GITHUB_STEP_SUMMARY" --junit report/junit.xml --bencher report/bencher.json
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: report
          path: report
