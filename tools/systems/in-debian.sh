#!/bin/sh
# in-debian.sh SUITE ROOT [--short]
# Runs the README's commands on the tracked files, and then the Debian package alone, in a fresh
# Debian root. It needs to be root. The root is kept, and used again.
set -eu

suite=$1 root=$2
cd "$(dirname "$0")/../.."
if [ ! -e "$root/etc/mapbench-root" ]; then
	# shellcheck disable=SC2016 # apt's own syntax
	mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' | grep -v security | head -n 1)}
	rm -rf "$root" && mkdir -p "$root"
	debootstrap --variant=minbase --include=make,ca-certificates "$suite" "$root" ${mirror:+"$mirror"} >"$root.log"
	apt-config dump | grep -i '^Acquire::[a-z]*::Proxy' >"$root/etc/apt/apt.conf.d/proxy" || true
	touch "$root/etc/mapbench-root"
fi
rm -rf "$root/mapbench" && mkdir "$root/mapbench"
git ls-files -z | tar -c --null -T - | tar -x -C "$root/mapbench"

if [ "${3:-}" = --short ]; then
	steps='make deps bench ARGS="--workload kernel-build,overlap --strategy array-lent --runs 1"
		make deps test ARGS="-k \"test_allocators or test_oracle or test_symbols\""'
else
	steps='make deps bench; make deps test'
fi
cat >"$root/steps.sh" <<STEPS
set -eux
cd /mapbench
make deps && make -j$(nproc)
$steps
make deb
apt-get install -y -qq --reinstall ./build/mapbench_*.deb
cd "\$(mktemp -d)" && rm -rf /mapbench
cc -shared -fPIC /usr/share/mapbench/examples/log.c \$(pkg-config --cflags mapbench) -o log.so
mapbench bench --plugin log.so --strategy log --workload overlap --runs 1 -o bench
mapbench run --profile --runs 1 'sort /etc/passwd' -o run
mapbench diff run run
STEPS

# The mounts end with the namespace.
# shellcheck disable=SC2016 # for the inner shell
unshare --mount sh -ec 'mount --rbind "$1" "$1"
	for folder in proc sys dev; do mount --rbind "/$folder" "$1/$folder"; done
	exec chroot "$1" env -u CI -u MAKEFLAGS -u MAKELEVEL HOME=/root PATH=/usr/sbin:/usr/bin sh /steps.sh' sh "$root"
