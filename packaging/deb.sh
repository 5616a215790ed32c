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
maintainer='The mapbench authors <mapbench@example.invalid>'
changed=$(date -Ru -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
printf 'mapbench (%s) unstable; urgency=medium\n\n  * %s\n\n -- %s  %s\n' "$version" \
	'CHANGELOG.md says what to do on upgrading.' "$maintainer" "$changed" |
	gzip -9n >$root/usr/share/doc/mapbench/changelog.gz
strip --strip-unneeded $root/usr/lib/mapbench/probe.so
install -D -m 644 /dev/stdin $root/usr/share/lintian/overrides/mapbench <<'OVERRIDES'
# mapbench bench profiles this very binary, and names its functions.
mapbench: unstripped-binary-or-object [usr/bin/mapbench]
# These are the inputs of mapbench elf, which names their symbols.
mapbench: unstripped-binary-or-object [usr/lib/mapbench/workloads/string-table-*]
OVERRIDES
mkdir -m 755 $root/DEBIAN
printf 'Source: mapbench\n\nPackage: mapbench\nArchitecture: any\n' >debian/control
linked=$(dpkg-shlibdeps -O $root/usr/bin/mapbench $root/usr/lib/mapbench/probe.so \
	$root/usr/lib/mapbench/workloads/string-table-*)

cat >$root/DEBIAN/control <<CONTROL
Package: mapbench
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Section: devel
Priority: optional
Installed-Size: $(du -sk $root/usr | cut -f1)
Depends: ${linked#shlibs:Depends=}$(listed Depends)
Recommends: linux-perf$(listed Recommends)
Description: measure, explain and gate the memory that programs need
 Measures the memory of any program and its child processes, names the call
 stacks that hold it, and gates CI on memory budgets. It also explains and
 reads recordings on which Linux perf runs out of memory.
CONTROL
(cd $root && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
chmod 644 $root/DEBIAN/md5sums $root/usr/share/doc/mapbench/changelog.gz
dpkg-deb --root-owner-group --build $root "../mapbench_${version}_$architecture.deb"
