#include "analysis/replay.h"

enum {
    PIPE_WINDOW = 1024,
    HOPEFUL_WINDOW = 128
};

struct counter_value {
    uint64_t id;
    uint64_t thread; /* its serial, or 0 if all share the counter */
    uint64_t value;
};

static bool scan_lifetimes(struct replay *replay, const char *path, struct error *error)
{
    enum step step;
    while ((step = reader_next(replay->reader, &replay->event, error)) == STEP_ITEM)
        lifetimes_note(&replay->lifetimes, &replay->event);
    lifetimes_finish(&replay->lifetimes);
    reader_close(replay->reader);
    replay->reader = step == STEP_END ? reader_open(path, ORDER_OF_PERF, error) : NULL;
    return replay->reader;
}

static bool open_replay(struct replay *replay, const char *path, const struct strategy *strategy,
                        bool is_hopeful, struct error *error)
{
    *replay = (struct replay){
        .reader = reader_open(path, ORDER_OF_PERF, error),
        .lifetimes = lifetimes_new(),
        .counter_values = TABLE_OF(HEAP_READER, struct counter_value, value),
    };
    if (!replay->reader)
        return false;
    bool is_pipe = source_is_pipe(reader_source(replay->reader));
    bool scans = strategy->reclaims_exited && !is_pipe && !is_hopeful;
    replay->is_hopeful = is_hopeful && !is_pipe;
    if (replay->is_hopeful)
        reader_allow_bursts(replay->reader);
    if (scans && !scan_lifetimes(replay, path, error)) {
        lifetimes_free(&replay->lifetimes);
        return false;
    }
    replay->plain = reader_plain_layout(replay->reader);
    machine_init(&replay->machine, strategy,
                 (struct reaper_plan){scans ? &replay->lifetimes : NULL,
                                      is_pipe ? PIPE_WINDOW : HOPEFUL_WINDOW});
    return true;
}

bool replay_open(struct replay *replay, const char *path, const struct strategy *strategy,
                 struct error *error)
{
    return open_replay(replay, path, strategy, false, error);
}

bool replay_open_hopefully(struct replay *replay, const char *path, const struct strategy *strategy,
                           struct error *error)
{
    return open_replay(replay, path, strategy, true, error);
}

void replay_close(struct replay *replay)
{
    if (!replay->reader)
        return;
    machine_free(&replay->machine);
    lifetimes_free(&replay->lifetimes);
    table_free(&replay->counter_values);
    reader_close(replay->reader);
    replay->reader = NULL;
}

enum step replay_next_from_reader(struct replay *replay, struct error *error)
{
    enum step step = reader_next(replay->reader, &replay->event, error);
    const struct reaper *reaper = &replay->machine.reaper;
    if (step == STEP_END && reaper->plan.lifetimes && replay->lifetimes.events != reaper->events) {
        error_set(error, ERROR_INPUT,
                  "the trace changed between two passes; is it still being recorded?");
        return STEP_ERROR;
    }
    replay->thread = step == STEP_ITEM ? machine_apply(&replay->machine, &replay->event) : NULL;
    replay->hit_is_due = replay_at_sample(replay);
    return step;
}

bool replay_next_reading(struct replay *replay, struct hit *hit)
{
    struct sample_event *sample = &replay->event.sample;
    const struct attrs *attrs = &reader_header(replay->reader)->attrs;
    while (sample->readings.left) {
        struct cursor reading = cursor_slice(&sample->readings, 1, sample->reading_size);
        uint64_t value = cursor_u64(&reading);
        cursor_take(&reading, sample->reading_id_at - sizeof value);
        uint64_t id = cursor_u64(&reading);
        const struct attr *attr = attrs_find(attrs, id);
        if (!attr)
            continue;
        struct counter_value key = {id, attr->inherit ? replay->thread->serial : 0, 0};
        struct counter_value *counter = table_put(&replay->counter_values, &key);
        *hit = (struct hit){(uint32_t)(attr - attrs->list.items), value - counter->value};
        counter->value = value;
        if (hit->period)
            return true;
    }
    return false;
}
