#!/bin/sh
# packages.sh install SET...     installs what is missing, through sudo if need be
# packages.sh check TARGET SET   names what is missing, and the make target that helps
# packages.sh depends SET        prints the set's Debian packages, each on a line with its field
set -eu

table=${PACKAGES:-$(dirname "$0")/packages.txt}
compiler=${CC:-cc}
PATH=$PATH:/usr/sbin:/sbin
# shellcheck disable=SC1090 # it differs by system
system=$(. "${OS_RELEASE:-/etc/os-release}" 2>/dev/null && echo "$ID ${ID_LIKE:-}") || true
case $system in
*ubuntu*) system=ubuntu ;;
*debian*) system=debian ;;
*fedora*) system=fedora ;;
*) system=other ;;
esac

is_here() {
	what=${1#*:}
	case ${1#\?} in
	program:*) command -v "${what%,*}" || command -v "${what#*,}" ;;
	header:*) printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$what" | $compiler -E - ;;
	archive:*) [ -f "$($compiler -print-file-name="$what")" ] ;;
	library:*) ldconfig -p | grep -F "$what" ;;
	python:*) "${PYTHON:-python3}" -c "import importlib.util as u; assert u.find_spec('$what')" ;;
	file:*)
		# shellcheck disable=SC2086 # a pattern
		ls -d $what
		;;
	esac >/dev/null 2>&1
}

# Prints the test and this system's package, for each line of the sets.
entries() {
	awk -v sets=" $* " -v os=$system 'index(sets, " " $1 " ") {
		print $2, os == "fedora" ? $5 : os == "ubuntu" && $4 != "=" ? $4 : $3 }' "$table"
}

missing() {
	entries "$@" | while read -r test package; do
		is_here "$test" || echo "$test $package"
	done
}

describe() {
	sed 's/^?*\([a-z]*\):\([^ ]*\) \(.*\)/  the \1 \2 (package \3)/; s/|/ or /g' >&2
}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# Unless it is optional, a package that apt does not know is passed on, for apt to complain about.
choose_for_apt() {
	while read -r test names; do
		for name in $(echo "$names" | tr '|' ' '); do
			if LC_ALL=C apt-cache policy "$name" | grep -q 'Candidate: [0-9]'; then
				echo "$name"
				continue 2
			fi
		done
		case $test in \?*) echo "Going without $names." >&2 ;; *) echo "${names%%|*}" ;; esac
	done
}

action=$1
shift
# shellcheck disable=SC2046 # one word per package
case $action in
check)
	[ -z "${UNCHECKED:-}" ] || exit 0
	lacking=$(missing "$2" | grep -v '^?') || exit 0
	echo "Missing:" >&2
	echo "$lacking" | describe
	echo "Run 'make $1', or add UNCHECKED=1 if you have them elsewhere." >&2
	exit 2
	;;
install)
	lacking=$(missing "$@")
	[ -n "$lacking" ] || exit 0
	case $system in
	debian | ubuntu)
		as_root apt-get update -qq
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
			$(echo "$lacking" | choose_for_apt)
		;;
	fedora) as_root dnf install -y --setopt=strict=0 $(echo "$lacking" | cut -d' ' -f2) ;;
	*)
		echo "This system's packages are not known here. Missing, with Debian's names:" >&2
		echo "$lacking" | describe
		! echo "$lacking" | grep -qv '^?' || exit 2
		;;
	esac
	;;
depends)
	entries "$1" | sed 's/^?[^ ]*/Recommends/; t; s/^[^ ]*/Depends/'
	;;
esac
