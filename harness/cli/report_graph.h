/* Prints the rows of a sample tree, with or without the graph below each. */
#pragma once

#include "cli/report_options.h"
#include "report/inclusive.h"

struct graph_rows {
    const struct report_request *request;
    struct inclusive inclusive;
};

/* Borrows `rows`. */
struct row_source graph_row_source(const struct graph_rows *rows);
