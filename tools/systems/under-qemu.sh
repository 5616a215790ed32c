#!/bin/sh
# under-qemu.sh FOLDER
# Builds the tracked files for aarch64, against this Debian release's libraries. Under qemu, with
# 4 KiB and 64 KiB pages, it runs the unit tests and compares synth and report with the native build.
# It needs to be root. The libraries are kept in FOLDER, and used again.
set -eu

cd "$(dirname "$0")/../.."
native=$PWD/build/mapbench root=$1/root tree=$1/mapbench
if [ ! -e "$root/etc/mapbench-root" ]; then
	# shellcheck disable=SC2016 # apt's own syntax
	mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' | grep -v security | head -n 1)}
	libraries=$(awk '$2 ~ /^(header|archive):/ && $1 ~ /build|test/ { print $3 }' packaging/packages.txt | paste -sd ,)
	rm -rf "$root" && mkdir -p "$root"
	debootstrap --download-only --arch=arm64 --variant=minbase --include="$libraries" \
		"$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$root" ${mirror:+"$mirror"} >"$root.log"
	find "$root/var/cache/apt/archives" -name '*.deb' -exec dpkg-deb --extract {} "$root" \;
	# Absolute links would lead to this machine's files.
	find "$root" -lname '/*' -exec sh -c 'ln -sfn "$1$(readlink "$2")" "$2"' sh "$root" {} \;
	touch "$root/etc/mapbench-root"
fi
rm -rf "$tree" && mkdir "$tree"
git ls-files -z | tar -c --null -T - | tar -x -C "$tree"
cd "$tree"

# qemu emulates neither ptrace nor what /proc says of memory.
units=$(find tests/unit -name '*_test.c' |
	grep -Ev '/(ending|gauge|heap|interruptions|launch|poller|preload|proc|schedule|serving|tracer|tracking|traps|tree|watch)_' |
	sed 's,tests/unit/\(.*\)\.c,build/tests/\1,')
folders="-L$root/usr/lib/aarch64-linux-gnu -Wl,-rpath-link=$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu"
# shellcheck disable=SC2086 # a list of words
make -s -j"$(nproc)" CC="aarch64-linux-gnu-gcc --sysroot=$root" LDFLAGS="$folders" WERROR=1 all $units \
	CPPFLAGS="-idirafter $root/usr/include/nanopb"

outputs() {
	folder=$1 && shift && mkdir "$folder" && cd "$folder"
	for shape in build prefork shell threads jit systemwide overlap callgraph; do
		"$@" synth "$shape" --forks 200 --samples 5000 --callchains -o "$shape"
		"$@" report "$shape" --children -g >"$shape.report"
	done
}

(outputs native "$native")
for page in 4096 65536; do
	set -- qemu-aarch64 -p "$page" -L "$root"
	for unit in $units; do "$@" "$unit" >/dev/null; done
	(outputs "$page" "$@" "$tree/build/mapbench")
	diff -qr native "$page"
	echo "aarch64 with pages of $page bytes: the unit tests pass, and the outputs are the same"
done
