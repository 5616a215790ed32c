/*
 * The call stacks of a trace's samples, as a call tree. A survey replays the trace and logs the
 * stacks. Their addresses are then named all at once, so that the log can be counted by function.
 */
#pragma once

#include "replay/comm_log.h"
#include "report/filter.h"
#include "report/places.h"
#include "report/rare_frames.h"
#include "report/stack_log.h"

#define NOT_COUNTED UINT32_MAX

enum {
    STACK_DEPTH_MAX = 4096 /* for a tree that keeps addresses */
};

struct sample_tree_options {
    const char *trace; /* not a pipe */
    const struct strategy *strategy;
    struct symbol_options symbols;
    struct report_options report;
    uint32_t max_stack; /* innermost frames to keep; 0 for all */
    /*
     * Has the frames of perf's --children: one without a symbol stands for its address, and not for
     * its whole DSO; and a sample ends in a frame of its own, if perf gives that a row of its own.
     */
    bool keeps_addresses;
    /* Addresses below this share of an event may go to `rare`. In the tree, one frame per DSO then
     * stands for them all. */
    double rare_percent;
    struct place_naming naming;
};

/* A root of the tree. Its frame is named as the comm. */
struct stack_root {
    uint32_t attr, comm;
    int32_t pid, tid, cpu;
    uint32_t frame;
};

struct sample_tree {
    struct sample_tree_options options;
    struct call_tree tree; /* of samples and period; or, if `period` is not 0, of samples alone */
    uint64_t period;
    struct table roots; /* of struct stack_root */
    ARRAY(struct event_total) totals;
    ARRAY(uint64_t) periods;     /* by event: of every sample; or 0 if they differ */
    ARRAY(uint32_t) first_types; /* by event, once they are split; or NOT_COUNTED */
    ARRAY(struct amount_type) types;
    struct words type_names;
    struct replay *replay; /* at its end */
    struct mismatches mismatches;
    struct comm_log comms;
    struct places places;
    struct stack_log log;
    struct rare_frames rare;
    struct table modules; /* of struct stack_module */
};

struct stack_module {
    uint32_t name;
    uint32_t dso; /* the index of one of that name */
};

/* The tree must not move. Free it even after a failure. */
bool sample_tree_survey(struct sample_tree *samples, const struct sample_tree_options *options,
                        struct error *error);

/* Gives each event, or each set of twins, amounts of its own in a tree that keeps no addresses.
 * Those of `first` go by the plain names. With `only`, an event's name, no others are counted. */
void sample_tree_split_events(struct sample_tree *samples, uint32_t first, const char *only);

bool sample_tree_build(struct sample_tree *samples, struct error *error);

void sample_tree_free(struct sample_tree *samples);

const struct stack_root *sample_tree_root(const struct sample_tree *samples, uint32_t frame);

/* The DSO that a frame lies in, or NULL. */
const struct dso *sample_tree_dso(const struct sample_tree *samples, const struct frame *frame);
