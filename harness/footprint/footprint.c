#include "footprint/footprint.h"

const char *const footprint_part_names[FOOTPRINT_PARTS] = {
    "private", "inherited", "shmem", "page_tables", "swap", "kernel", "locked"};

uint64_t footprint_total(const struct footprint *footprint)
{
    uint64_t total = 0;
    for (size_t part = 0; part < FOOTPRINT_PARTS; part++)
        total += footprint->parts[part];
    return total;
}

static void keep_higher(struct footprint *kept, const struct footprint *other)
{
    if (footprint_total(other) > footprint_total(kept))
        *kept = *other;
}

void reading_add(struct reading *sum, const struct reading *part)
{
    for (enum footprint_part i = 0; i < FOOTPRINT_PARTS; i++)
        sum->footprint.parts[i] += part->footprint.parts[i];
    sum->proportional.bytes += part->proportional.bytes;
    sum->proportional.anonymous_bytes += part->proportional.anonymous_bytes;
}

void reading_subtract(struct reading *whole, const struct reading *part)
{
    struct proportional *left = &whole->proportional;
    for (enum footprint_part i = 0; i < FOOTPRINT_PARTS; i++)
        whole->footprint.parts[i] -= MIN(whole->footprint.parts[i], part->footprint.parts[i]);
    left->bytes -= MIN(left->bytes, part->proportional.bytes);
    left->anonymous_bytes -= MIN(left->anonymous_bytes, part->proportional.anonymous_bytes);
}

void footprint_timeline_add(struct footprint_timeline *timeline, uint64_t ms,
                            const struct footprint *reading)
{
    struct footprint *points = timeline->points;
    for (; ms >> timeline->shift >= TIMELINE_POINTS; timeline->shift++) {
        for (size_t i = 0; i < timeline->count; i++) {
            if (i % 2)
                keep_higher(&points[i / 2], &points[i]);
            else
                points[i / 2] = points[i];
        }
        timeline->count = (timeline->count + 1) / 2;
    }
    size_t at = ms >> timeline->shift;
    for (; timeline->count <= at; timeline->count++)
        points[timeline->count] = timeline->count < at ? timeline->latest : *reading;
    keep_higher(&points[at], reading);
    timeline->latest = *reading;
}

struct timeline footprint_timeline_of(const struct footprint_timeline *timeline,
                                      enum footprint_part part)
{
    struct timeline one = {timeline->shift, .count = timeline->count};
    for (size_t i = 0; i < timeline->count; i++)
        one.values[i] = timeline->points[i].parts[part];
    return one;
}
