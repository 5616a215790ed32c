#include "profile/heap_dump.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Starting the profiler and dumping can allocate a little themselves. */
#define SLACK_BYTES (16 * KIB)

struct parser {
    struct raw_profile *profile;
    bool has_header, has_libraries;
    uint64_t stated_bytes;
    double sampling_bytes; /* jemalloc's mean distance between samples */
};

/* Takes the next decimal number, wherever it is. */
static uint64_t next_number(char **at)
{
    return strtoull(*at + strcspn(*at, "0123456789"), at, 10);
}

/* Both write "objects: bytes [objects: bytes]", first in use and then ever allocated. */
static void read_amounts(const struct parser *parser, char *at, uint64_t *amounts)
{
    for (enum heap_amount objects = INUSE_OBJECTS;; objects = ALLOC_OBJECTS) {
        double count = (double)next_number(&at), bytes = (double)next_number(&at);
        /* A block of a given size is sampled with a known chance, and stands for those missed. */
        double scale = parser->sampling_bytes > 0 && count > 0 && bytes > 0
                           ? -1 / expm1(-bytes / count / parser->sampling_bytes)
                           : 1;
        amounts[objects] = (uint64_t)(count * scale + 0.5);
        amounts[objects + 1] = (uint64_t)(bytes * scale + 0.5);
        if (objects == ALLOC_OBJECTS)
            return;
    }
}

static struct raw_stack *add_stack(struct raw_profile *profile, char *at)
{
    struct raw_stack stack = {.first = profile->addresses.count};
    for (uint64_t address; (address = strtoull(at, &at, 16)); stack.depth++)
        *array_push(HEAP_ANALYSIS, &profile->addresses) = address;
    stack.root = stack.depth ? NULL : "(no stack)";
    return memcpy(array_push(HEAP_ANALYSIS, &profile->stacks), &stack, sizeof stack);
}

/* "start-end permissions offset device inode path", as in /proc. */
static void add_mapping(struct raw_profile *profile, char *line)
{
    char *at, *path = strstr(line, " /");
    struct module module = {.start = strtoull(line, &at, 16)};
    if (*at != '-' || !path)
        return;
    module.end = strtoull(at + 1, &at, 16);
    uint64_t offset = strtoull(at + strlen(" rwxp"), &at, 16);
    module.inode = strtoull(at + 1 + strcspn(at + 1, " "), NULL, 10);
    text_format(module.path, sizeof module.path, "%.*s", (int)strcspn(path + 1, "\n"), path + 1);
    struct module *last =
        profile->modules.count ? &profile->modules.items[profile->modules.count - 1] : NULL;
    if (last && same_text(last->path, module.path) && module.start >= last->end)
        last->end = module.end;
    else if (!offset)
        *array_push(HEAP_ANALYSIS, &profile->modules) = module;
}

static void add_line(struct parser *parser, char *line)
{
    struct raw_profile *profile = parser->profile;
    char *frames = strchr(line, '@'), *sums = strstr(line, "t*:");
    if (parser->has_libraries) {
        add_mapping(profile, line);
    } else if (starts_with(line, "MAPPED_LIBRARIES:")) {
        parser->has_libraries = true;
    } else if (starts_with(line, "heap profile:")) {
        next_number(&line);
        parser->stated_bytes = next_number(&line);
        parser->has_header = true;
    } else if (starts_with(line, "heap_v2/")) {
        parser->sampling_bytes = strtod(strchr(line, '/') + 1, NULL);
        parser->has_header = true;
    } else if (frames == line) {
        add_stack(profile, frames + 1);
    } else if (frames) {
        read_amounts(parser, line, add_stack(profile, frames + 1)->amounts);
    } else if (sums && profile->stacks.count) {
        read_amounts(parser, sums, profile->stacks.items[profile->stacks.count - 1].amounts);
    }
}

static bool check_total(const struct parser *parser, uint64_t peak_bytes, uint64_t unprofiled_bytes,
                        struct error *error)
{
    uint64_t stated = parser->stated_bytes, without_stack = 0;
    array_for_each(const struct raw_stack, stack, &parser->profile->stacks)
        without_stack += stack->depth ? 0 : stack->amounts[INUSE_SPACE];
    if (without_stack > stated / 2)
        return fail_measurement(error,
                                "the heap profile has no call stacks; build with unwind tables");
    uint64_t slack = MAX(peak_bytes / 50, SLACK_BYTES);
    return (stated <= peak_bytes + slack && stated + unprofiled_bytes + slack >= peak_bytes) ||
           fail_measurement(error, "the heap profile holds %s, but the peak was %s",
                            text_bytes(stated).text, text_bytes(peak_bytes).text);
}

bool heap_dump_read(struct raw_profile *profile, const char *path, const struct profiler *profiler,
                    uint64_t peak_bytes, uint64_t unprofiled_bytes, struct error *error)
{
    *profile = (struct raw_profile){.amount_count = INUSE_SPACE + 1};
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_measurement(error, "%s wrote no heap profile: %s: %s", profiler->name, path,
                                strerror(errno));
    struct parser parser = {.profile = profile};
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        add_line(&parser, line);
    free(line);
    fclose(file);

    if (!parser.has_header || !parser.has_libraries ||
        (!profiler->is_sampled && raw_profile_total(profile) != parser.stated_bytes))
        return fail_measurement(error, "the heap profile is cut short%s",
                                profiler->is_sampled
                                    ? ""
                                    : ", as older gperftools does at 1 MiB when there are many "
                                      "distinct stacks; use --profiler exact");
    return profiler->is_sampled || check_total(&parser, peak_bytes, unprofiled_bytes, error);
}
