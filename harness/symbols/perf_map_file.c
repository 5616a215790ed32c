#include "symbols/perf_map_file.h"

#include "symbols/lines.h"

enum {
    SHORTEST_NAME = 3
}; /* perf drops shorter ones */

struct symtab perf_map_file_load(int fd, const struct wanted *wanted)
{
    struct symtab_builder builder = {0};
    struct lines lines;
    lines_start(&lines, fd);
    for (char *line; (line = lines_next(&lines));) {
        uint64_t start, size;
        if (!lines_parse_hex(&line, &start) || !lines_parse_hex(&line, &size))
            continue;
        size_t length = strnlen(line, SYMBOL_NAME_MAX - 1);
        if (length < SHORTEST_NAME)
            continue;
        line[length] = '\0';
        /* A symbol without a size still names its first byte. */
        builder_add(&builder, start, MAX(size, 1), BINDING_GLOBAL,
                    memcpy(builder_name_space(&builder, length + 1), line, length + 1));
    }
    return builder_finish(&builder, wanted);
}
