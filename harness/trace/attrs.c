#include "trace/attrs.h"

#include "base/text.h"

#include <inttypes.h>

enum {
    ATTR_KNOWN_SIZE = 96 /* past sample_stack_user */
};

struct attrs attrs_new(void)
{
    return (struct attrs){.counters = TABLE_OF(HEAP_READER, struct counter, attr)};
}

void attrs_free(struct attrs *attrs)
{
    array_for_each(struct attr, attr, &attrs->list)
        heap_free(HEAP_READER, attr->raw, attr->raw_size);
    array_free(HEAP_READER, &attrs->list);
    table_free(&attrs->counters);
}

/* The name to use unless the trace gives one. */
static void name_by_config(struct attr *attr, uint32_t type, uint64_t config)
{
    static const char *const names[][10] = {
        {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
         "bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"},
        {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
         "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"},
    };
    if (type < LENGTH(names) && config < LENGTH(names[0]))
        text_format(attr->name, sizeof attr->name, "%s", names[type][config]);
    else
        text_format(attr->name, sizeof attr->name, "type%" PRIu32 ":0x%" PRIx64, type, config);
}

static int size_of(const struct attr *attr, uint64_t fields)
{
    return 8 * __builtin_popcountll(attr->sample_type & fields);
}

static int place_of(const struct attr *attr, uint64_t field, uint64_t fields_before)
{
    return attr->sample_type & field ? size_of(attr, fields_before) : -1;
}

static void lay_out(struct attr *attr)
{
    const uint64_t before_time = SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID;
    const uint64_t before_id = before_time | SAMPLE_TIME | SAMPLE_ADDR;
    const uint64_t from_id = SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU;

    attr->fixed_size = size_of(attr, before_id | from_id | SAMPLE_PERIOD);
    attr->ip_at = place_of(attr, SAMPLE_IP, SAMPLE_IDENTIFIER);
    attr->task_at = place_of(attr, SAMPLE_TID, SAMPLE_IDENTIFIER | SAMPLE_IP);
    attr->time_at = place_of(attr, SAMPLE_TIME, before_time);
    attr->address_at = place_of(attr, SAMPLE_ADDR, before_time | SAMPLE_TIME);
    attr->cpu_at = place_of(attr, SAMPLE_CPU, before_id | SAMPLE_ID | SAMPLE_STREAM_ID);
    attr->period_at = place_of(attr, SAMPLE_PERIOD, before_id | from_id);
    attr->id_at = attr->trailer_id_back = attr->trailer_time_back = -1;
    if (attr->sample_type & SAMPLE_IDENTIFIER) {
        attr->id_at = 0;
        attr->trailer_id_back = 8;
    } else if (attr->sample_type & SAMPLE_ID) {
        attr->id_at = size_of(attr, before_id);
        attr->trailer_id_back = size_of(attr, from_id);
    }
    if (!attr->sample_id_all) {
        attr->trailer_id_back = -1;
        return;
    }
    attr->trailer_size = size_of(attr, SAMPLE_TID | SAMPLE_TIME | from_id | SAMPLE_IDENTIFIER);
    if (attr->sample_type & SAMPLE_TIME)
        attr->trailer_time_back = attr->trailer_size - size_of(attr, SAMPLE_TID);
}

/* Big-endian compilers fill each byte of a bit-field from the top. */
static bool has_flag(const unsigned char *flags, unsigned bit, bool swap)
{
    return flags[bit / 8] >> (swap ? 7 - bit % 8 : bit % 8) & 1;
}

static struct attr parse(struct cursor raw)
{
    /* Fields that a short attr lacks are zero. */
    unsigned char padded[ATTR_KNOWN_SIZE] = {0}, flags[8];
    memcpy(padded, raw.at, MIN(raw.left, sizeof padded));
    struct cursor cursor = cursor_over(padded, sizeof padded, raw.swap);

    struct attr attr = {0};
    uint32_t type = cursor_u32(&cursor);
    attr.is_tracepoint = type == ATTR_TYPE_TRACEPOINT;
    cursor_take(&cursor, 4);
    name_by_config(&attr, type, cursor_u64(&cursor));
    attr.period = cursor_u64(&cursor);
    attr.sample_type = cursor_u64(&cursor);
    attr.read_format = cursor_u64(&cursor);
    cursor_copy(&cursor, flags, sizeof flags);
    cursor_take(&cursor, 24);
    attr.branch_sample_type = cursor_u64(&cursor);
    attr.user_regs = cursor_u64(&cursor);
    attr.user_stack_size = cursor_u32(&cursor);

    attr.sample_id_all = has_flag(flags, ATTR_SAMPLE_ID_ALL_BIT, raw.swap);
    attr.inherit = has_flag(flags, ATTR_INHERIT_BIT, raw.swap);
    lay_out(&attr);
    return attr;
}

bool attrs_add(struct attrs *attrs, struct cursor raw, struct error *error)
{
    if (attrs->list.count == LIMIT_ATTRS)
        return fail_input(error, "more events than the limit of %d", LIMIT_ATTRS);
    if (raw.left < ATTR_MIN_SIZE || raw.left > LIMIT_ATTR_SIZE)
        return fail_input(error,
                          "an event description of %zu bytes is outside the limits, %d to %d",
                          raw.left, ATTR_MIN_SIZE, LIMIT_ATTR_SIZE);

    struct attr attr = parse(raw);
    const struct attr *first = attrs->list.items;
    if (first && (attr.id_at < 0 || attr.id_at != first->id_at ||
                  attr.trailer_id_back != first->trailer_id_back))
        return fail_input(error, "its events carry no id at a common place, so their records "
                                 "cannot be told apart; record with --sample-identifier");
    attr.raw_size = raw.left;
    attr.raw = memcpy(heap_alloc(HEAP_READER, raw.left), raw.at, raw.left);
    *array_push(HEAP_READER, &attrs->list) = attr;
    return true;
}

bool attrs_add_ids(struct attrs *attrs, struct cursor ids, struct error *error)
{
    if (attrs->counters.count + ids.left / 8 > LIMIT_IDS)
        return fail_input(error, "more event ids than the limit of %d", LIMIT_IDS);
    while (ids.left >= 8) {
        uint64_t id = cursor_u64(&ids);
        struct counter *counter = table_put(&attrs->counters, &id);
        counter->attr = (uint32_t)attrs->list.count - 1;
    }
    return true;
}

struct attr *attrs_find(const struct attrs *attrs, uint64_t id)
{
    const struct counter *counter = table_find(&attrs->counters, &id);
    if (counter)
        return &attrs->list.items[counter->attr];
    /* Records that perf makes up itself have id 0. */
    return id == 0 ? attrs->list.items : NULL;
}

const struct attr *attrs_by_id_in(const struct attrs *attrs, const struct record *record)
{
    const struct attr *first = attrs->list.items;
    bool is_sample = record->type == RECORD_SAMPLE;
    if (!is_sample && !first->sample_id_all)
        return first;

    struct cursor body = record_body(record);
    cursor_take(&body,
                is_sample ? (size_t)first->id_at : body.left - (size_t)first->trailer_id_back);
    uint64_t id = cursor_u64(&body);
    const struct attr *attr = body.overrun ? first : attrs_find(attrs, id);
    return attr || is_sample ? attr : first;
}

/* What follows "cpu_core/" or its like; NULL for other events. */
static const char *name_without_core(const char *name)
{
    const char *slash = strchr(name, '/');
    return starts_with(name, "cpu_") && slash ? slash + 1 : NULL;
}

bool attrs_are_twins(const struct attrs *attrs, size_t first, size_t second)
{
    const char *a = name_without_core(attrs->list.items[first].name),
               *b = name_without_core(attrs->list.items[second].name);
    return first == second || (a && b && same_text(a, b));
}

bool attrs_is_called(const struct attrs *attrs, size_t position, const char *name)
{
    const char *own = attrs->list.items[position].name;
    array_for_each(const struct attr, attr, &attrs->list) {
        if (same_text(attr->name, name))
            return same_text(own, name);
    }
    own = name_without_core(own) ? name_without_core(own) : own;
    return starts_with(own, name) && own[strlen(name)] && strchr(":/", own[strlen(name)]);
}
