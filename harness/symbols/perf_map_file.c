#include "symbols/perf_map_file.h"

#include "symbols/lines.h"

enum {
    SHORTEST_NAME = 3 /* perf drops shorter ones */
};

struct symtab perf_map_file_load(int fd, const struct keys *wanted)
{
    struct symtab_builder builder = {.wanted = wanted};
    struct lines lines;
    lines_start(&lines, fd);
    for (char *line; (line = lines_next(&lines));) {
        uint64_t start, size;
        /* A symbol without a size still names its first byte. */
        if (lines_parse_hex(&line, &start) && lines_parse_hex(&line, &size) &&
            strlen(line) >= SHORTEST_NAME)
            builder_add_named(&builder, start, MAX(size, 1), line);
    }
    return builder_finish(&builder);
}
