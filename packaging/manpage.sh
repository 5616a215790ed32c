#!/bin/sh
# manpage.sh MAPBENCH
# Prints the man page. It is made from the program's own help, so the two cannot disagree.
set -eu

program=$1

cat <<PAGE
.TH MAPBENCH 1 "" "$("$program" --version)"
.SH NAME
mapbench \\- say how much memory a program needs, who holds it, and what can be saved
.SH SYNOPSIS
.B mapbench
.I COMMAND
[\\fIOPTIONS\\fR] ...
.SH DESCRIPTION
A TRACE is a perf.data file in any of its forms, a directory from
.BR "perf record \\-\\-threads" ,
or \\- for standard input.
Results go to standard output; progress and warnings go to standard error.
.SH COMMANDS
PAGE

for command in $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
	"$program" "$command" --help | sed -e 's/\\/\\e/g; s/-/\\-/g' -e "s/'/\\\\(aq/g" | awk '
		/^Usage: / { print ".SS " substr($0, 8); next }
		/^Options:/ { part = "options"; next }
		/^Example:/ { part = "example"; print ".PP\nExample:"; next }
		/^$/ { if (!part) print ".PP"; next }
		part == "example" { print ".IP\n.EX\n" substr($0, 3) "\n.EE"; next }
		part == "options" && /^ +\\-/ { sub(/^ +/, ""); sub(/  +/, "\n"); print ".TP\n.B " $0; next }
		{ sub(/^ +/, ""); print }'
done

cat <<'PAGE'
.SH EXIT STATUS
.TP
.B 0
Fine. A damaged trace that could be salvaged draws a warning.
.TP
.B 1
Over budget, outputs differ, or a strategy fails
.BR verify .
.TP
.B 2
Wrong usage, unreadable input or unwritable output.
.TP
.B 3
The measurement is broken: an allocator is missing, a child failed, a metric is absent, or
.B bench
or
.B gate
was given a partial trace or an incomplete folder.
.SH ENVIRONMENT
.TP
.B DEBUGINFOD_URLS
Servers that libdw may ask for debug files. Without it, nothing is fetched.
.TP
.B HEAPPROFILE
Makes
.B replay
and
.B run
write a gperftools dump at the peak, under this prefix.
.TP
.B MAPBENCH_PYTHON
The Python 3.11 or later, with matplotlib, tomlkit and wcwidth, that draws tables and reports.
.TP
.B NO_COLOR
Turns colour off.
.TP
.B TMPDIR
Where nameless copies of piped traces go.
.SH SEE ALSO
.BR perf\-record (1),
.BR perf\-report (1),
.BR google\-pprof (1),
and the manual in share/doc/mapbench.
PAGE
