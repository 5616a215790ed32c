#include "footprint/leak.h"

#include "base/sort.h"

#include <math.h>

/* The kernel counts pages in batches of 32, and either end of a rise may be one batch off. */
#define RESOLUTION_BYTES (256.0 * KIB)
/* A collector lets this much garbage pile up before it runs: V8 8 MiB, and Go half of that. */
#define GARBAGE_BYTES (8.0 * MIB)
/* Readings closer than this tell of one burst of work, and not of a trend. */
#define SHORTEST_CYCLE_SECONDS 0.25
/* What falls in the first part of the watch is start-up's own, and no cycle. */
#define START_UP_SHARE 0.2
/* One-sided normal quantiles: yes takes 99%, and what passes 90% is too suspect for no. */
#define Z_OF_YES 2.326
#define Z_OF_SUSPICION 1.282
/* A rise that has lost a third of its pace is on its way to a level. */
#define STEADY_PACE (2.0 / 3)

enum {
    FEWEST_CYCLES = 5, /* five points rise in order by chance once in 120 times; four, in 24 */
    ENOUGH_CYCLES = 8, /* with so many, one may be out of order */
    MOST_CYCLES = 64,  /* in a curve that has none of its own */
    FLOOR_POINTS = 2 * MOST_CYCLES + 2, /* two points are half a cycle apart, or more */
    FEWEST_STAIRS = 4, /* of one size, to be how a leak grows, and not steps of their own */
    STANDS_OUT = 3     /* times the usual move */
};

const char *const leak_answer_names[LEAK_ANSWERS] = {"unknown", "yes", "no"};

const char *const leak_hiding_place_names[HIDING_PLACES] = {NULL, "free_memory", "java_heap"};

struct curve_view {
    const struct trend_point *points;
    size_t count;
};

struct floor {
    struct trend_point points[FLOOR_POINTS];
    size_t count;
};

static double seconds_of(const struct trend_point *points, size_t count)
{
    return points[count - 1].seconds - points->seconds;
}

/* Rises and falls again. A sawtooth spends half of its period above the middle of a tooth. */
struct cycle {
    double seconds, bytes;
};

/* The cycle whose fall ends at that point; all zero if there is none. */
static struct cycle cycle_before(struct curve_view curve, size_t trough)
{
    const struct trend_point *points = curve.points;
    size_t top = trough;
    for (size_t i = trough; i-- > 0 && points[i].bytes > points[trough].bytes;)
        top = points[i].bytes > points[top].bytes ? i : top;
    double depth = points[top].bytes - points[trough].bytes, middle = points[top].bytes - depth / 2;
    size_t first = top, last = top;
    while (first > 0 && points[first].bytes > middle)
        first--;
    while (points[last].bytes > middle)
        last++;
    if (depth <= RESOLUTION_BYTES || points[first].bytes > middle ||
        points[last].seconds - points->seconds < START_UP_SHARE * seconds_of(points, curve.count))
        return (struct cycle){0};
    return (struct cycle){2 * (points[last].seconds - points[first].seconds), depth};
}

struct cycles {
    double seconds;    /* of the longest that the watch holds enough of */
    struct cycle slow; /* the longest and the deepest of the others, which stay in the floor */
};

static struct cycles cycles_of(struct curve_view curve)
{
    double watched = seconds_of(curve.points, curve.count);
    struct cycles cycles = {MAX(watched / MOST_CYCLES, SHORTEST_CYCLE_SECONDS)};
    for (size_t i = 1; i < curve.count; i++) {
        struct cycle cycle = cycle_before(curve, i);
        if (cycle.seconds * (FEWEST_CYCLES - 1) <= watched)
            cycles.seconds = MAX(cycles.seconds, cycle.seconds);
        else
            cycles.slow = (struct cycle){MAX(cycles.slow.seconds, cycle.seconds),
                                         MAX(cycles.slow.bytes, cycle.bytes)};
    }
    return cycles;
}

/* Each trough is sought within one cycle that starts half a cycle after the last. */
static struct floor floor_of(struct curve_view curve, double cycle_seconds)
{
    struct floor floor = {0};
    const struct trend_point *from = curve.points, *end = from + curve.count;
    while (from < end && floor.count < FLOOR_POINTS) {
        const struct trend_point *lowest = from, *next = from;
        for (; next < end && next->seconds <= from->seconds + cycle_seconds; next++)
            lowest = next->bytes < lowest->bytes ? next : lowest;
        /* The last cycle is cut short, and counts only if it has had its fall. */
        if (next == end && from->bytes - lowest->bytes <= RESOLUTION_BYTES)
            break;
        floor.points[floor.count++] = *lowest;
        while (from < end && from->seconds < lowest->seconds + cycle_seconds / 2)
            from++;
    }
    return floor;
}

/* The first half is left to warming up, if the cycles can be spared. */
static void drop_warm_up(struct floor *floor)
{
    size_t kept = MIN(floor->count, MAX(floor->count / 2, (size_t)ENOUGH_CYCLES));
    memmove(floor->points, floor->points + floor->count - kept, kept * sizeof *floor->points);
    floor->count = kept;
}

static double move_at(const struct floor *floor, size_t i)
{
    return floor->points[i + 1].bytes - floor->points[i].bytes;
}

/* How the floor usually gets from one point to the next. */
struct moves {
    double median, scatter;
};

static struct moves moves_of(const struct floor *floor)
{
    double moves[FLOOR_POINTS];
    size_t count = floor->count - 1;
    for (size_t i = 0; i < count; i++)
        moves[i] = move_at(floor, i);
    double median = sort_for_median(moves, count);
    for (size_t i = 0; i < count; i++)
        moves[i] = fabs(moves[i] - median);
    sort_for_median(moves, count);
    return (struct moves){median, moves[count - MIN((size_t)FEWEST_STAIRS, count / 2)]};
}

struct steps {
    size_t count;
    double bytes;
};

/* Takes out the rises that stand out and do not recur. */
static struct steps remove_steps(struct floor *floor, struct moves usual)
{
    struct steps steps = {0};
    double limit = MAX(STANDS_OUT * MAX(usual.scatter, usual.median), RESOLUTION_BYTES);
    for (size_t i = 0; i + 1 < floor->count; i++) {
        double excess = move_at(floor, i) - usual.median;
        if (excess <= limit)
            continue;
        steps = (struct steps){steps.count + 1, steps.bytes + excess};
        for (size_t later = i + 1; later < floor->count; later++)
            floor->points[later].bytes -= excess;
    }
    return steps;
}

/* Theil and Sen's slope, and the bounds on it that follow from Mann and Kendall's test. */
struct slopes {
    double median, low, high, suspected;
};

/* The floor has lost its first half by now. */
static struct slopes slopes_of(const struct floor *floor)
{
    double slopes[FLOOR_POINTS * FLOOR_POINTS / 8], n = (double)floor->count;
    size_t count = 0;
    const struct trend_point *end = floor->points + floor->count;
    for (const struct trend_point *a = floor->points; a < end; a++)
        for (const struct trend_point *b = a + 1; b < end; b++)
            slopes[count++] = (b->bytes - a->bytes) / (b->seconds - a->seconds);
    double median = sort_for_median(slopes, count),
           deviation = sqrt(n * (n - 1) * (2 * n + 5) / 18);
    size_t outside = (size_t)(((double)count - Z_OF_YES * deviation) / 2),
           suspect = (size_t)(((double)count - Z_OF_SUSPICION * deviation) / 2);
    return (struct slopes){median, slopes[outside], slopes[count - 1 - outside], slopes[suspect]};
}

/* The middle of one of five equal parts of the floor. */
static struct trend_point level_of(const struct floor *floor, size_t part)
{
    size_t first = part * floor->count / FEWEST_CYCLES,
           count = (part + 1) * floor->count / FEWEST_CYCLES - first;
    double bytes[FLOOR_POINTS];
    for (size_t i = 0; i < count; i++)
        bytes[i] = floor->points[first + i].bytes;
    const struct trend_point *points = floor->points + first;
    return (struct trend_point){(points[(count - 1) / 2].seconds + points[count / 2].seconds) / 2,
                                sort_for_median(bytes, count)};
}

struct shape {
    bool keeps_rising; /* from each part to the next, and at the end nearly as fast as ever */
    double most_gained;
};

/* A leak may be uneven, but only warming up gets slower from each part to the next. */
static struct shape shape_of(const struct floor *floor, double slope, double scatter)
{
    struct shape shape = {true};
    struct trend_point before = level_of(floor, 0);
    double lowest = before.bytes, first_pace = 0, pace = INFINITY, doubt = 0;
    bool only_slows = true;
    for (size_t part = 1; part < FEWEST_CYCLES; part++) {
        struct trend_point level = level_of(floor, part);
        double rise = level.bytes - before.bytes, seconds = level.seconds - before.seconds;
        doubt = scatter / seconds;
        only_slows &= rise / seconds - doubt < pace;
        pace = rise / seconds;
        first_pace = part == 1 ? pace - doubt : first_pace;
        shape.keeps_rising &= rise > 0;
        shape.most_gained = MAX(shape.most_gained, level.bytes - lowest);
        lowest = MIN(lowest, level.bytes);
        before = level;
    }
    shape.keeps_rising &= pace + doubt >= STEADY_PACE * MAX(slope, only_slows ? first_pace : 0);
    return shape;
}

/* The floor stops short of the last cycle. But it is never above the last reading, so that reading
 * can show that the rise has ended in the last of the five parts. */
static bool has_ended(const struct floor *floor, struct trend_point end, double rate)
{
    const struct trend_point *from = floor->points + floor->count - 1;
    double part_seconds = (end.seconds - floor->points->seconds) / FEWEST_CYCLES;
    while (end.seconds - from->seconds < part_seconds)
        from--;
    return end.bytes - from->bytes + RESOLUTION_BYTES <
           (1 - STEADY_PACE) * rate * (end.seconds - from->seconds);
}

/* A rise of up to `passing_bytes` may be the start of a slow cycle. */
static void judge_floor(struct leak *leak, struct floor *floor, struct trend_point end,
                        double passing_bytes, double harmless_step_bytes)
{
    struct moves usual = moves_of(floor);
    struct steps steps = remove_steps(floor, usual);
    struct slopes slopes = slopes_of(floor);
    struct shape shape = shape_of(floor, slopes.median, usual.scatter);
    double seconds = seconds_of(floor->points, floor->count), blur = RESOLUTION_BYTES / seconds;
    end.bytes -= steps.bytes;
    leak->has_rate = true;
    leak->rate = MAX(slopes.median, 0);
    leak->low = MAX(slopes.low - blur, 0);
    leak->high = MAX(slopes.high, 0) + blur;
    bool rises = shape.keeps_rising && leak->low > 0 && !has_ended(floor, end, leak->rate);
    if (rises && leak->low * seconds > passing_bytes)
        leak->answer = LEAK_YES;
    /* A doubtful rise says little beside steps that are larger. */
    if (leak->answer == LEAK_YES || (rises && steps.bytes < leak->rate * seconds)) {
        /* Half of a watch is judged, and it should hold that much twice over. */
        leak->watch_seconds = MAX(leak->watch_seconds, 4 * passing_bytes / leak->rate);
        return;
    }
    /* Steps may be the stairs of a slow leak. One alone is no reason to think so. */
    leak->low = 0;
    leak->high += steps.bytes / seconds;
    if (slopes.suspected <= blur && steps.count <= 1 && steps.bytes <= harmless_step_bytes &&
        shape.most_gained <= MAX(STANDS_OUT * usual.scatter, RESOLUTION_BYTES))
        leak->answer = LEAK_NO;
}

struct leak leak_judge(const struct trend *trend, double ready_seconds, bool may_collect)
{
    struct curve_view curve = {trend->points, trend->count};
    for (; curve.count && curve.points->seconds < ready_seconds; curve.count--)
        curve.points++;
    struct leak leak = {.watch_seconds = 2 * ENOUGH_CYCLES * SHORTEST_CYCLE_SECONDS};
    if (!curve.count)
        return leak;
    struct cycles cycles = cycles_of(curve);
    leak.watch_seconds = MAX(MAX(leak.watch_seconds, 2 * seconds_of(curve.points, curve.count)),
                             ENOUGH_CYCLES * cycles.slow.seconds);
    struct floor floor = floor_of(curve, cycles.seconds);
    double first_bytes = floor.points->bytes;
    drop_warm_up(&floor);
    /* A collector makes room for a leak by doubling its heap, in steps that are ever further apart.
     */
    bool may_be_doubling = may_collect && floor.points->bytes - first_bytes > GARBAGE_BYTES;
    if (floor.count >= FEWEST_CYCLES)
        judge_floor(&leak, &floor, curve.points[curve.count - 1],
                    MAX(cycles.slow.bytes, may_collect ? GARBAGE_BYTES : 0),
                    may_be_doubling ? GARBAGE_BYTES : INFINITY);
    return leak;
}

struct leak leak_of_both(struct leak footprint, struct leak heap, bool has_java)
{
    if (footprint.low ? footprint.answer != LEAK_YES && heap.answer == LEAK_YES : heap.low > 0) {
        heap.hidden_in = heap.low > footprint.high ? HIDDEN_IN_FREE_MEMORY : HIDDEN_NOWHERE;
        return heap;
    }
    if (footprint.answer == LEAK_NO)
        footprint.high = MAX(footprint.high, heap.high);
    if (footprint.answer == LEAK_NO && has_java) {
        footprint.answer = LEAK_UNKNOWN;
        footprint.hidden_in = HIDDEN_IN_JAVA_HEAP;
    }
    return footprint;
}

enum leak_answer leak_by_vote(size_t yes, size_t no, size_t runs)
{
    return 2 * yes > runs ? LEAK_YES : 2 * no > runs ? LEAK_NO : LEAK_UNKNOWN;
}
