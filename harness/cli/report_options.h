/* Reads report's options. */
#pragma once

#include "cli/options.h"
#include "cli/report_rows.h"
#include "report/filter.h"

enum graph_order {
    GRAPH_NONE,
    GRAPH_OF_CALLEES, /* perf's "caller" order: each caller before what it calls */
    GRAPH_OF_CALLERS
};

struct report_request {
    const struct arguments *arguments;
    const char *trace;
    struct report_options options;
    struct rows_format format;
    enum graph_order graph;
    double graph_percent_limit;
    uint32_t max_stack;
    bool folds;
    const char *pprof; /* or NULL */
};

extern const struct registry graph_words;

/* Dies of wrong usage. */
struct report_request report_request_read(const struct arguments *arguments);
void report_request_free(struct report_request *request);
