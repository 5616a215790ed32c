#include "measure/heap_dump.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>

/* Starting the profiler and dumping can allocate a little themselves. */
#define SLACK_BYTES (16 * KIB)

struct sums {
    bool has_header, has_libraries;
    uint64_t stated, in_rows, without_stack;
};

/* gperftools' header and rows both read "objects: bytes [objects: bytes] @ ...". */
static void add_line(struct sums *sums, const char *line)
{
    bool is_header = starts_with(line, "heap profile:");
    const char *colon = strchr(is_header ? line + strlen("heap profile:") : line, ':');
    const char *stack = strstr(line, "] @");
    sums->has_header |= is_header || starts_with(line, "heap_v2/");
    sums->has_libraries |= starts_with(line, "MAPPED_LIBRARIES:");
    if (sums->has_libraries || !colon || !stack)
        return;
    uint64_t bytes = strtoull(colon + 1, NULL, 10);
    *(is_header ? &sums->stated : &sums->in_rows) += bytes;
    sums->without_stack += !is_header && !strstr(stack, "0x") ? bytes : 0;
}

bool heap_dump_check(const char *path, const struct profiler *profiler, uint64_t peak_bytes,
                     uint64_t unprofiled_bytes, uint64_t *total_bytes, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_measurement(error, "%s wrote no heap profile: %s: %s", profiler->name, path,
                                strerror(errno));
    struct sums sums = {0};
    for (char line[4096]; fgets(line, sizeof line, file);)
        add_line(&sums, line);
    fclose(file);

    *total_bytes = sums.stated;
    if (!sums.has_header || !sums.has_libraries || sums.in_rows != sums.stated)
        return fail_measurement(error, "the heap profile is cut short%s",
                                profiler->is_sampled
                                    ? ""
                                    : ", as gperftools does at 1 MiB when there are many distinct "
                                      "stacks; profile under jemalloc instead");
    if (profiler->is_sampled)
        return true;
    if (sums.without_stack > sums.stated / 2)
        return fail_measurement(error,
                                "the heap profile has no call stacks; build with unwind tables");
    uint64_t slack = MAX(peak_bytes / 50, SLACK_BYTES);
    return (sums.stated <= peak_bytes + slack &&
            sums.stated + unprofiled_bytes + slack >= peak_bytes) ||
           fail_measurement(error, "the heap profile holds %s, but the peak was %s",
                            text_bytes(sums.stated).text, text_bytes(peak_bytes).text);
}
