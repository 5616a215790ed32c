/* The rows of perf report --children, from a sample tree that keeps addresses. */
#pragma once

#include "report/sample_tree.h"
#include "stacks/tree_rows.h"

/* The rows that pass the filters: by event, then by falling period. */
struct inclusive {
    const struct sample_tree *samples;
    /* Some are the tree's, and the others are the first of its rare rows. Each is in order. */
    struct tree_rows rows;
    size_t rare_count;
    ARRAY(uint64_t) positions; /* of the tree's rows among all */
};

/* Without `counts_callees` the order is by self, and rows that have none are left out. */
struct inclusive inclusive_new(struct sample_tree *samples, bool counts_callees);
void inclusive_free(struct inclusive *inclusive);

static inline size_t inclusive_count(const struct inclusive *inclusive)
{
    return inclusive->positions.count + inclusive->rare_count;
}

struct row inclusive_row(const struct inclusive *inclusive, size_t position);

/* NULL for a rare row. */
const struct tree_row *inclusive_tree_row(const struct inclusive *inclusive, size_t position);

/* The tree's amount that stands for the period, and what one of it is worth. */
static inline size_t inclusive_period_type(const struct inclusive *inclusive)
{
    return inclusive->samples->tree.type_count - 1;
}

static inline uint64_t inclusive_period_unit(const struct inclusive *inclusive)
{
    return MAX(inclusive->samples->period, 1);
}
