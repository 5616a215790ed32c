/* Rewrites samples so that a call chain stands in place of registers and a copy of the stack. */
#pragma once

#include "replay/replay.h"
#include "trace/writer.h"

/* Makes a perf_event_attr say so, if it asked for such copies. */
void unwound_amend_attr(unsigned char *raw, size_t size, bool swap);

/* The same for each attr in an EVENT_DESC section. */
void unwound_amend_descriptions(unsigned char *section, size_t size, bool swap);

static inline bool unwound_replaces(const struct attr *attr)
{
    return attr->sample_type & SAMPLE_STACK_USER;
}

/* `sample` is the record's, or NULL if it has none. */
void unwound_draft(struct draft *draft, const struct event *event, const struct attr *attr,
                   const struct sample *sample);
