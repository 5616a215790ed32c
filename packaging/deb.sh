#!/bin/sh
# deb.sh FOLDER VERSION
# Packs FOLDER/debian/mapbench.
set -eu

packages=$("$(dirname "$0")/packages.sh" depends run)
listed() {
	echo "$packages" | sed -n "s/python3$/python3 (>= 3.11)/; s/|/ | /g; s/^$1 /, /p" | tr -d '\n'
}

cd "$1"
version=$2
root=debian/mapbench
architecture=$(dpkg --print-architecture)

cp $root/usr/share/doc/mapbench/LICENSE $root/usr/share/doc/mapbench/copyright
gzip -9n $root/usr/share/man/man1/mapbench.1
mkdir -m 755 $root/DEBIAN
printf 'Source: mapbench\n\nPackage: mapbench\nArchitecture: any\n' >debian/control
linked=$(dpkg-shlibdeps -O $root/usr/bin/mapbench $root/usr/lib/mapbench/probe.so \
	$root/usr/lib/mapbench/workloads/string-table-*)

cat >$root/DEBIAN/control <<CONTROL
Package: mapbench
Version: $version
Architecture: $architecture
Maintainer: The mapbench authors <mapbench@example.invalid>
Section: devel
Priority: optional
Installed-Size: $(du -sk $root/usr | cut -f1)
Depends: ${linked#shlibs:Depends=}$(listed Depends)
Recommends: linux-perf$(listed Recommends)
Description: memory benchmarks for perf's thread and map model
 Replays perf.data under several fork strategies and allocators, measures the
 memory of real programs, and gates CI on memory budgets.
CONTROL
dpkg-deb --root-owner-group --build $root "../mapbench_${version}_$architecture.deb"
