/* /tmp/perf-PID.map, in which a JIT names its code: hex start, hex size and name on each line. */
#pragma once

#include "symbols/symtab.h"

/* Skips lines that it cannot read. Where code was replaced in place, the later line wins. */
struct symtab perf_map_file_load(int fd, const struct keys *wanted);
