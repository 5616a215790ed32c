#include "cli/report_graph.h"

#include "cli/console.h"
#include "stacks/graph.h"

#include <inttypes.h>
#include <math.h>

enum {
    MARGIN = 12,
    INDENT = 4,
    INDENTS_MAX = 60
};

struct drawing {
    const struct names *names;
    double percent_per_unit;
};

static struct row row_at(const void *context, size_t position)
{
    return inclusive_row(&((const struct graph_rows *)context)->inclusive, position);
}

static struct event_total total_of(const void *context, uint32_t attr)
{
    return ((const struct graph_rows *)context)->inclusive.samples->totals.items[attr];
}

/* A branch that has all of its parent's samples continues it, and needs no figure. */
static bool print_branch(const struct graph_branch *branch, void *context)
{
    const struct drawing *drawing = context;
    const struct frame *frame = branch->frame;
    if (frame->kind == FRAME_OWN_ADDRESS || frame->kind == FRAME_RARE)
        return frame->kind == FRAME_OWN_ADDRESS;
    printf("%*s", MARGIN + INDENT * (int)MIN(branch->depth, INDENTS_MAX), "");
    if (branch->splits_off)
        printf("|--%.2f%%--", (double)branch->amount * drawing->percent_per_unit);
    if (frame->function)
        print_name(names_text(drawing->names, frame->function), 0);
    else
        printf("0x%" PRIx64, frame->address);
    putchar('\n');
    return true;
}

static void print_graph(const void *context, size_t position, const struct row *row)
{
    const struct graph_rows *rows = context;
    const struct report_request *request = rows->request;
    uint64_t unit = inclusive_period_unit(&rows->inclusive),
             total = total_of(context, row->attr).period / unit;
    uint64_t least = (uint64_t)ceil((double)total * request->graph_percent_limit / 100);
    if ((request->format.is_inclusive ? row->inclusive.period : row->period) / unit < least)
        return;
    const struct tree_row *top = inclusive_tree_row(&rows->inclusive, position);
    if (!top)
        return;
    struct drawing drawing = {&rows->inclusive.samples->tree.names, percent_of(1, total)};
    graph_walk(&rows->inclusive.rows, top,
               &(struct graph_request){
                   request->graph == GRAPH_OF_CALLERS, request->format.is_inclusive,
                   inclusive_period_type(&rows->inclusive), least, print_branch, &drawing});
    putchar('\n');
}

struct row_source graph_row_source(const struct graph_rows *rows)
{
    return (struct row_source){rows, inclusive_count(&rows->inclusive), row_at, total_of,
                               rows->request->graph ? print_graph : NULL};
}
