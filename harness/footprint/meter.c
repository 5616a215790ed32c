#include "footprint/meter.h"

/* Any program makes releases of this size as it starts, and RSS counts in such steps. */
#define SLACK_PER_SPACE (64 * KIB)
#define SLACK_FLOOR_MAX (512 * KIB)

enum {
    SLACK_SHARE = 200, /* of the peak, so that twice the slack is 1% */
    /* A running task's time lags by a timer tick. Up to here, to count all is cheap and surer. */
    FEW_SPACES = 16
};

/* Where an address space stood when its family's bound last took it in. */
struct anchor {
    uint64_t bytes, faults;
    uint64_t private_bytes;  /* at least; it may have had the rest in common with others */
    uint64_t unmapped_bytes; /* since */
};

struct space {
    uint64_t number;
    uint64_t family;
    uint64_t run_time; /* when it was last counted */
    struct counters counters;
    struct anchor anchor;
    struct share share;
    uint64_t walked_file_bytes;
    bool has_changed; /* since it was walked */
};

/* Address spaces that descend from one exec, and so may share anonymous pages. */
struct family {
    uint64_t number;
    uint64_t spaces;
    int64_t anchored_bytes; /* the most that it held, were each space at its anchor */
};

struct meter meter_new(struct meter_source source, uint64_t page_bytes)
{
    return (struct meter){source, page_bytes, TABLE_OF(HEAP_ANALYSIS, struct space, family),
                          .families = TABLE_OF(HEAP_ANALYSIS, struct family, spaces)};
}

void meter_free(struct meter *meter)
{
    table_free(&meter->spaces);
    table_free(&meter->families);
}

static struct space *space_of(const struct meter *meter, uint64_t number)
{
    return table_find(&meter->spaces, &number);
}

static struct family *family_of(const struct meter *meter, const struct space *space)
{
    return table_find(&meter->families, &space->family);
}

static bool is_alone(const struct meter *meter, const struct space *space)
{
    return family_of(meter, space)->spaces == 1;
}

bool meter_is_alone(const struct meter *meter, uint64_t space)
{
    return is_alone(meter, space_of(meter, space));
}

const struct share *meter_share(const struct meter *meter, uint64_t space)
{
    return &space_of(meter, space)->share;
}

static struct levels sum_of(struct levels a, struct levels b)
{
    return (struct levels){add_saturating(a.footprint, b.footprint),
                           add_saturating(a.proportional, b.proportional)};
}

static bool is_within(struct levels levels, struct levels limits)
{
    return levels.footprint <= limits.footprint && levels.proportional <= limits.proportional;
}

static struct levels slack_of(const struct meter *meter)
{
    uint64_t floor = MIN(meter->spaces.count * SLACK_PER_SPACE, SLACK_FLOOR_MAX);
    return (struct levels){MAX(meter->peaks.footprint / SLACK_SHARE, floor),
                           MAX(meter->peaks.proportional / SLACK_SHARE, floor)};
}

uint64_t meter_slack(const struct meter *meter)
{
    return slack_of(meter).footprint;
}

static void count(struct meter *meter, struct space *space)
{
    const struct meter_source *source = &meter->source;
    space->counters = source->count(source->context, space->number, is_alone(meter, space));
    space->has_changed = true;
}

static void count_those_that_ran(struct meter *meter)
{
    const struct meter_source *source = &meter->source;
    bool are_few = meter->spaces.count <= FEW_SPACES;
    for (size_t i = 0; i < meter->spaces.count; i++) {
        struct space *space = table_at(&meter->spaces, i);
        uint64_t before = space->run_time;
        space->run_time = are_few ? 0 : source->run_time(source->context, space->number);
        if (!before || space->run_time != before)
            count(meter, space);
    }
}

static void set_anchor(struct space *space, uint64_t private_bytes)
{
    uint64_t bytes = space->counters.anonymous_bytes;
    space->anchor = (struct anchor){bytes, space->counters.faults, MIN(private_bytes, bytes), 0};
}

/*
 * The most that a family has grown through one space. Its counters do not show a shared page that
 * is copied, and fall for one that is unmapped though others keep it.
 */
static int64_t growth_of(const struct meter *meter, const struct space *space)
{
    const struct anchor *anchor = &space->anchor;
    uint64_t copied = subtract_saturating(space->counters.faults, anchor->faults);
    uint64_t unshared = add_saturating(copied * meter->page_bytes, anchor->unmapped_bytes);
    return (int64_t)space->counters.anonymous_bytes - (int64_t)anchor->bytes +
           (int64_t)MIN(unshared, anchor->bytes - anchor->private_bytes);
}

static struct space *add_space(struct meter *meter, uint64_t number, uint64_t family)
{
    ((struct family *)table_put(&meter->families, &family))->spaces++;
    struct space *space = table_put(&meter->spaces, &number);
    space->family = family;
    return space;
}

void meter_note_exec(struct meter *meter, uint64_t space)
{
    add_space(meter, space, space);
}

void meter_note_fork(struct meter *meter, uint64_t parent_number, uint64_t child_number)
{
    bool was_alone = meter_is_alone(meter, parent_number);
    struct space *child = add_space(meter, child_number, space_of(meter, parent_number)->family),
                 *parent = space_of(meter, parent_number);
    struct family *family = family_of(meter, parent);
    count(meter, parent);
    count(meter, child); /* it lacks what was marked as not for children */
    family->anchored_bytes = was_alone ? (int64_t)parent->counters.anonymous_bytes
                                       : family->anchored_bytes + growth_of(meter, parent);
    set_anchor(parent, 0);
    set_anchor(child, 0);
}

void meter_note_end(struct meter *meter, uint64_t number)
{
    struct space *space = space_of(meter, number);
    struct family *family = family_of(meter, space);
    /* What it has gained since its anchor goes with it, as a fork would have moved that. */
    family->anchored_bytes -= (int64_t)space->anchor.private_bytes;
    meter->drift = sum_of(meter->drift, space->share.divided);
    if (!--family->spaces)
        table_remove(&meter->families, family);
    table_remove(&meter->spaces, space);
}

void meter_note_unmapping(struct meter *meter, uint64_t space, uint64_t bytes)
{
    struct anchor *anchor = &space_of(meter, space)->anchor;
    anchor->unmapped_bytes = add_saturating(anchor->unmapped_bytes, bytes);
}

static struct levels take_ceiling(struct meter *meter)
{
    int64_t anonymous = 0;
    uint64_t others = 0, files = meter->file_share_bytes;
    struct levels left_out = {0};
    count_those_that_ran(meter);
    for (size_t i = 0; i < meter->spaces.count; i++) {
        const struct space *space = table_at(&meter->spaces, i);
        const struct counters *now = &space->counters;
        anonymous +=
            is_alone(meter, space) ? (int64_t)now->anonymous_bytes : growth_of(meter, space);
        others += now->other_bytes;
        left_out = sum_of(left_out, space->share.left_out);
        files += subtract_saturating(now->file_bytes, space->walked_file_bytes);
    }
    for (size_t i = 0; i < meter->families.count; i++) {
        const struct family *family = table_at(&meter->families, i);
        anonymous += family->spaces > 1 ? family->anchored_bytes : 0;
    }
    struct footprint common = meter->source.common(meter->source.context);
    uint64_t both = (uint64_t)MAX(anonymous, 0);
    struct levels ceiling = {
        subtract_saturating(both + others + footprint_total(&common), left_out.footprint),
        subtract_saturating(both + files, left_out.proportional)};
    return sum_of(ceiling, meter->reading_drift);
}

bool meter_needs_reading(struct meter *meter, struct levels release)
{
    meter->unread_releases = sum_of(meter->unread_releases, release);
    if (is_within(meter->unread_releases, slack_of(meter)))
        return false;
    meter->unread_releases = (struct levels){0};
    struct levels peaks = meter->peaks;
    peaks.footprint = subtract_saturating(peaks.footprint, meter->overstated_bytes);
    return !is_within(take_ceiling(meter), sum_of(peaks, slack_of(meter)));
}

/*
 * The fractions of a page add up to one. So those who sleep can gain only what this one had of
 * shared pages, and lose only what it has now.
 */
static void walk(struct meter *meter, struct space *space)
{
    struct levels before = space->share.divided;
    space->share = meter->source.walk(meter->source.context, space->number, is_alone(meter, space));
    space->walked_file_bytes = space->counters.file_bytes;
    set_anchor(space, space->share.private_bytes);
    meter->drift = sum_of(meter->drift, sum_of(before, space->share.divided));
}

static void walk_as_needed(struct meter *meter, bool is_thorough)
{
    size_t walked = 0;
    for (size_t i = 0; i < meter->spaces.count; i++) {
        struct space *space = table_at(&meter->spaces, i);
        if (space->has_changed)
            walk(meter, space);
        walked += space->has_changed;
    }
    is_thorough |= walked == meter->spaces.count || !is_within(meter->drift, slack_of(meter));
    for (size_t i = 0; i < meter->spaces.count; i++) {
        struct space *space = table_at(&meter->spaces, i);
        if (is_thorough && !space->has_changed) {
            count(meter, space);
            walk(meter, space);
        }
        space->has_changed = false;
    }
    if (is_thorough)
        meter->drift = (struct levels){0};
}

struct reading meter_read(struct meter *meter, bool is_thorough)
{
    count_those_that_ran(meter);
    walk_as_needed(meter, is_thorough);
    struct reading reading = {meter->source.common(meter->source.context)};
    for (size_t i = 0; i < meter->families.count; i++)
        ((struct family *)table_at(&meter->families, i))->anchored_bytes = 0;
    for (size_t i = 0; i < meter->spaces.count; i++) {
        const struct space *space = table_at(&meter->spaces, i);
        reading_add(&reading, &space->share.reading);
        family_of(meter, space)->anchored_bytes += (int64_t)space->share.anonymous_bytes;
    }
    meter->file_share_bytes =
        subtract_saturating(reading.proportional.bytes, reading.proportional.anonymous_bytes);
    meter->reading_drift = meter->drift;
    meter->unread_releases = (struct levels){0};
    meter->peaks = (struct levels){MAX(meter->peaks.footprint, footprint_total(&reading.footprint)),
                                   MAX(meter->peaks.proportional, reading.proportional.bytes)};
    return reading;
}
