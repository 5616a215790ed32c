#!/bin/sh
# packages.sh install PACKAGE...        installs those that are missing, through sudo if need be
# packages.sh check TARGET PACKAGE...   names those that are missing, and the target that helps
set -eu

action=$1
shift
if [ "$action" = check ]; then
	target=$1
	shift
	# Elsewhere the names differ, and the compiler will say what it lacks.
	command -v dpkg-query >/dev/null && [ -z "${UNCHECKED:-}" ] || exit 0
elif ! command -v apt-get >/dev/null; then
	echo "No apt-get here. Install your system's equivalents of: $*" >&2
	exit 2
fi

missing=
for package; do
	dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
		missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$action" = check ]; then
	echo "Missing packages:$missing" >&2
	echo "Run 'make $target', or add UNCHECKED=1 if you have them from elsewhere." >&2
	exit 2
fi

as_root() {
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}
as_root apt-get update -qq
# shellcheck disable=SC2086 # one word per package
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
