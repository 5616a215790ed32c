#!/bin/sh
# glob-recipe.sh FOLDER
# Profiles as the 2019 proposal did: gperftools' periodic dumps, then pprof on a glob of them.
set -eu

folder=$1
mkdir -p "$folder"
zstd -qdf workloads/recordings/kernel-build.data.zst -o "$folder/kernel-build.data"
build/mapbench synth prefork --forks 5000 --maps 800 -o "$folder/prefork.data"

compare() {
	for strategy in perf shared; do
		rm -f "$folder"/h.*.heap
		# --samples replays in its own process, so the profiler is left to its own schedule.
		HEAPPROFILE=$folder/h HEAP_PROFILE_INUSE_INTERVAL=$(($2 << 20)) \
			TCMALLOC_STACKTRACE_METHOD=libgcc LD_PRELOAD=libtcmalloc.so.4:libgcc_s.so.1 \
			build/mapbench replay "$folder/$1.data" --strategy $strategy --samples >/dev/null 2>&1
		sum=$(google-pprof --text build/mapbench "$folder"/h.000* 2>/dev/null | sed -n 's/^Total: //p')
		peak=$(build/mapbench replay "$folder/$1.data" --strategy $strategy | sed -n 's/^peak heap *//p')
		printf '%-13s dump every %3s MiB  %-7s peak %10s  glob of %s: %s\n' "$1" "$2" $strategy \
			"$peak" "$(find "$folder" -name 'h.000*' | wc -l)" "$sum"
	done
}

compare kernel-build 100
compare kernel-build 7
compare prefork 100
