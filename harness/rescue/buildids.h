/* The closing pass of perf record: which files must go along for the trace to be read elsewhere. */
#pragma once

#include "base/names.h"
#include "replay/replay.h"
#include "symbols/sources.h"

struct listed_file {
    uint32_t path; /* in `paths` */
    struct build_id id;
    unsigned char zeros[7]; /* a table key has no padding */
    uint64_t bytes;         /* of the file here, if it has that id; else 0 */
};

struct file_list {
    struct names paths;
    struct table files; /* of struct listed_file, in order of first mention */
    struct replay_totals totals;
};

struct buildid_method {
    const char *name;
    bool (*list)(struct file_list *list, const char *trace, const struct strategy *strategy,
                 const struct symbol_options *options, struct error *error);
};

/* "hits" replays the trace, and lists the files that samples and their frames fall in. "mmaps"
 * lists every mapped file, and builds no thread or address space. */
extern struct registry buildid_methods;

/* Free the list even after a failure. */
bool buildids_list(struct file_list *list, const char *trace, const struct buildid_method *method,
                   const struct strategy *strategy, const struct symbol_options *options,
                   struct error *error);
void file_list_free(struct file_list *list);
