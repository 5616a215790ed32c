#!/bin/sh
# bench-peers.sh FOLDER [TRACE] [OTHER_PERF]
# Measures `mapbench report` beside perf's, interleaved. An empty TRACE is the recorded build.
set -eu

folder=$1
trace=${2:-}
other=${3:-}
mkdir -p "$folder"
if [ -z "$trace" ]; then
	trace=$folder/kernel-build.data
	zstd -qdf workloads/recordings/kernel-build.data.zst -o "$trace"
fi

set -- -n mapbench 'build/mapbench report {trace}' \
	-n "$(perf --version)" 'perf report --stdio --force -i {trace}'
if [ -n "$other" ]; then
	export OTHER_PERF="$other"
	# shellcheck disable=SC2016 # the inner shell expands it, whatever the path holds
	set -- "$@" -n "$("$other" --version) (PERF)" \
		'sh -c '\''exec "$OTHER_PERF" report --stdio --force -i "$0"'\'' {trace}'
fi
build/mapbench run --runs "${RUNS:-7}" --warmup 1 --trace "$trace" --json "$@" >"$folder/results.json"
"${PYTHON:-/usr/bin/python3}" -B tools/peers.py "$folder/results.json"
