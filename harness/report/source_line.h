#pragma once

#include "base/path.h"
#include "symbols/symbolizer.h"

/* As perf's srcline: "file.c:12", or else "symbol+offset", or else "module[offset]". */
struct path source_line_of(struct symbolizer *symbolizer, uint32_t image, const char *module,
                           uint64_t offset, const struct source_place *place);
