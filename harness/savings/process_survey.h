/* Adds one process to a survey, while it is held still. */
#pragma once

#include "holders/process_census.h"
#include "savings/later_writes.h"
#include "savings/same_pages.h"

struct surveyed_process {
    const struct resident_process *resident;
    const struct owners *labels; /* of its regions */
    bool is_eldest; /* of its family, and so the one to answer for the blocks that it inherited */
    struct same_pages *same;     /* NULL if the tree has no other process */
    struct later_writes *writes; /* gets some of its duplicates */
};

/* Give the processes eldest first. */
void process_survey_add(struct survey *survey, const struct census_sources *sources,
                        struct surveyed_process process);

/* The survey's own number for an owner of a census. */
uint32_t survey_adopt_owner(struct survey *survey, const struct owner *owner);
