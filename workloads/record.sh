#!/bin/sh
# Records a workload with perf: the given command, or else a Linux tinyconfig build.
#
#   record.sh OUTPUT [COMMAND [ARGUMENT...]]
#
# FREQUENCY sets the samples per second. An OUTPUT that ends in .zst is compressed.
# CALL_GRAPHS=1 records call chains. JOBS sets the build's parallelism.
# KEEP=1 leaves the kernel tree in place, so that its host tools keep their symbols.
set -eu

fail() {
	echo "record: $*" >&2
	exit 2
}

[ $# -ge 1 ] || fail "usage: record.sh OUTPUT [COMMAND [ARGUMENT...]]"
command -v perf >/dev/null || fail "perf is missing: install linux-perf"
output=$(realpath -m -- "$1")
shift

# A recording holds every path that it saw, so the folder's name says nothing of the user.
scratch=$(mktemp -d /tmp/build.XXXXXX)
trap 'rm -f -- "$output.part"; [ -n "${KEEP:-}" ] || rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

record_kernel_build() {
	source=$(find /usr/src -maxdepth 1 -name 'linux-source-*.tar.*' | sort -V | tail -n 1)
	[ -n "$source" ] || fail "/usr/src has no linux-source archive: run 'make deps-record'"
	echo "record: unpacking and configuring Linux in $scratch" >&2
	tar -xf "$source" -C "$scratch"
	cd "$scratch"/linux-source-*
	set -- env -i PATH=/usr/bin:/bin HOME="$scratch" LC_ALL=C
	"$@" make -s tinyconfig >/dev/null
	echo "record: building; this takes minutes" >&2
	"$@" perf record -e cpu-clock -F "${FREQUENCY:-499}" ${CALL_GRAPHS:+-g} --no-buildid-cache \
		-o "$scratch/perf.data" -- make -s -j"${JOBS:-40}"
}

if [ $# -eq 0 ]; then
	record_kernel_build
else
	perf record -F "${FREQUENCY:-4000}" ${CALL_GRAPHS:+-g} -o "$scratch/perf.data" -- "$@"
fi

if perf report -i "$scratch/perf.data" --stats 2>/dev/null | grep -q 'LOST events'; then
	fail "perf lost records, so forks or mmaps may be missing: lower FREQUENCY"
fi
mkdir -p "$(dirname "$output")"
case $output in
*.zst) zstd -q -19 -c "$scratch/perf.data" >"$output.part" ;;
*) cat "$scratch/perf.data" >"$output.part" ;;
esac
mv -- "$output.part" "$output"
rm -f "$scratch/perf.data"
echo "record: wrote $output" >&2
