#include "trace/event.h"

enum {
    KSYMBOL_REMOVED = 1
};

static inline uint64_t optional_u64(struct cursor *body, uint64_t fields, uint64_t field)
{
    return fields & field ? cursor_u64(body) : 0;
}

static inline void decode_task(struct event *event, struct cursor *body)
{
    event->pid = (int32_t)cursor_u32(body);
    event->tid = (int32_t)cursor_u32(body);
}

static void decode_readings(struct sample_event *sample, uint64_t format, struct cursor *body)
{
    uint32_t times =
        8 * (uint32_t)__builtin_popcountll(format & (READ_TIME_ENABLED | READ_TIME_RUNNING));
    uint32_t after_value = 8 * (uint32_t)__builtin_popcountll(format & (READ_ID | READ_LOST));
    uint64_t count = 1;
    /* A group has its times once, in front; a lone counter has them after its value. */
    if (format & READ_GROUP) {
        count = cursor_u64(body);
        cursor_take(body, times);
        times = 0;
    }
    sample->reading_id_at = 8 + times;
    sample->reading_size = 8 + times + after_value;
    struct cursor readings = cursor_slice(body, count, sample->reading_size);
    if (format & READ_ID)
        sample->readings = readings;
}

/* The number and width in words of the vectors, then of the predicates; then all their words. */
static void skip_simd_registers(struct cursor *body)
{
    uint64_t words = 0;
    for (int kind = 0; kind < 2; kind++) {
        uint64_t count = cursor_u64(body), width = cursor_u64(body);
        words += MIN(count, UINT16_MAX) * MIN(width, UINT16_MAX);
    }
    cursor_slice(body, words, 8);
}

static void decode_user_state(struct sample_event *sample, const struct attr *attr,
                              struct cursor *body)
{
    struct user_state *user = &sample->user;
    user->abi = optional_u64(body, attr->sample_type, SAMPLE_REGS_USER);
    user->registers =
        cursor_slice(body, user->abi ? (uint64_t)__builtin_popcountll(attr->user_regs) : 0, 8);
    if (user->abi & REGS_ABI_SIMD)
        skip_simd_registers(body);
    uint64_t size = optional_u64(body, attr->sample_type, SAMPLE_STACK_USER);
    user->stack = cursor_slice(body, size, 1);
    /* The room is fixed, and the rest of it is whatever the buffer held before. */
    uint64_t filled = size ? cursor_u64(body) : 0;
    user->stack.left = MIN(user->stack.left, filled);
    sample->has_user_stack = size != 0;
}

/* Stops after the user stack: nothing later is needed, and the record's size steps over it. */
static bool decode_variable_fields(struct sample_event *sample, const struct attr *attr,
                                   const struct record *record)
{
    struct cursor rest = record_body(record), *body = &rest;
    cursor_take(body, (size_t)attr->fixed_size);
    uint64_t fields = attr->sample_type;
    if (fields & SAMPLE_READ)
        decode_readings(sample, attr->read_format, body);
    const unsigned char *start = record->bytes + RECORD_HEADER_SIZE;
    sample->callchain_at = (size_t)(body->at - start);
    if (fields & SAMPLE_CALLCHAIN) {
        /* Assigned whole, it goes through the stack and stalls the CPU on every sample. */
        struct cursor chain = cursor_slice(body, cursor_u64(body), 8);
        sample->callchain.at = chain.at;
        sample->callchain.left = chain.left;
        sample->callchain.swap = chain.swap;
        sample->callchain.overrun = false;
    }
    if (fields & SAMPLE_RAW)
        sample->raw = cursor_slice(body, cursor_u32(body), 1);
    if (fields & SAMPLE_BRANCH_STACK) {
        uint64_t count = cursor_u64(body);
        optional_u64(body, attr->branch_sample_type, BRANCH_HW_INDEX);
        sample->branches = cursor_slice(body, count, 24);
        if (attr->branch_sample_type & BRANCH_COUNTERS)
            cursor_slice(body, count, 8);
    }
    if (fields & (SAMPLE_REGS_USER | SAMPLE_STACK_USER)) {
        sample->user.at = (size_t)(body->at - start);
        decode_user_state(sample, attr, body);
        sample->user.size = (size_t)(body->at - start) - sample->user.at;
    }
    return !body->overrun;
}

static inline bool has_fixed_fields(const struct record *record, const struct attr *attr)
{
    return record->size >= RECORD_HEADER_SIZE + attr->fixed_size;
}

/* One of a sample's fixed fields, all of which the caller has found to be there. */
static inline struct cursor fixed_field(const struct record *record, int at)
{
    return cursor_over(record->bytes + RECORD_HEADER_SIZE + at, sizeof(uint64_t), record->swap);
}

static inline uint64_t fixed_u64(const struct record *record, int at, uint64_t fallback)
{
    struct cursor field = fixed_field(record, at);
    return at < 0 ? fallback : cursor_u64(&field);
}

static inline bool decode_sample(struct event *event, const struct attr *attr,
                                 const struct attrs *attrs)
{
    const struct record record = event->record;
    struct sample_event *sample = &event->sample;
    if (!has_fixed_fields(&record, attr))
        return false;
    event->kind = EVENT_SAMPLE;
    event->time_ns = fixed_u64(&record, attr->time_at, 0);
    struct cursor task = fixed_field(&record, attr->task_at);
    if (attr->task_at >= 0)
        decode_task(event, &task);
    sample->attr = (uint32_t)(attr - attrs->list.items);
    sample->ip = fixed_u64(&record, attr->ip_at, 0);
    sample->data_address = fixed_u64(&record, attr->address_at, 0);
    sample->period = fixed_u64(&record, attr->period_at, attr->period);
    struct cursor cpu = fixed_field(&record, attr->cpu_at);
    sample->cpu = attr->cpu_at < 0 ? -1 : (int32_t)cursor_u32(&cpu);
    sample->callchain.left = sample->branches.left = sample->readings.left = sample->raw.left = 0;
    sample->has_user_stack = false;
    return !(attr->sample_type & SAMPLE_VARIABLE_FIELDS) ||
           decode_variable_fields(sample, attr, &event->record);
}

static void decode_mmap(struct event *event, struct cursor *body)
{
    const struct record *record = &event->record;
    struct mmap_event *mmap = &event->mmap;
    event->kind = EVENT_MMAP;
    *mmap = (struct mmap_event){.prot = record->misc & MISC_MMAP_DATA ? 0 : MMAP_EXEC};
    decode_task(event, body);
    mmap->start = cursor_u64(body);
    mmap->length = cursor_u64(body);
    mmap->pgoff = cursor_u64(body);
    if (record->type == RECORD_MMAP2) {
        unsigned char identity[IDENTITY_SIZE];
        cursor_copy(body, identity, sizeof identity);
        memcpy(&mmap->identity, identity, sizeof identity);
        if (record->misc & MISC_MMAP_BUILD_ID)
            mmap->build_id = build_id_from(identity + 4, identity[0]);
        /* Before Linux 3.16 the path came next. It fills this word, or has nothing after it. */
        struct cursor rest = *body;
        uint32_t prot = cursor_u32(&rest), flags = cursor_u32(&rest);
        if (rest.left && prot >> 24 == 0) {
            /* perf inject --jit puts the mode of its file there. */
            mmap->prot = prot <= MMAP_PROT_MAX ? prot : mmap->prot;
            mmap->flags = flags;
            *body = rest;
        }
    }
    mmap->path = cursor_text(body);
}

static void decode_fork_or_exit(struct event *event, struct cursor *body)
{
    event->kind = event->record.type == RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
    event->pid = (int32_t)cursor_u32(body);
    event->fork.parent_pid = (int32_t)cursor_u32(body);
    event->tid = (int32_t)cursor_u32(body);
    event->fork.parent_tid = (int32_t)cursor_u32(body);
    event->fork.flagged = event->record.misc & MISC_FORK_EXEC;
}

static void decode_ksymbol(struct event *event, struct cursor *body)
{
    event->kind = EVENT_KSYMBOL;
    event->ksymbol.start = cursor_u64(body);
    event->ksymbol.length = cursor_u32(body);
    cursor_u16(body);
    event->ksymbol.removed = cursor_u16(body) & KSYMBOL_REMOVED;
    event->ksymbol.name = cursor_text(body);
}

static void decode_build_id(struct event *event, struct cursor *body)
{
    unsigned char id[IDENTITY_SIZE];
    event->kind = EVENT_BUILD_ID;
    cursor_u32(body);
    cursor_copy(body, id, sizeof id);
    bool sized = event->record.misc & MISC_BUILD_ID_SIZE;
    event->build_id.id = build_id_from(id, sized ? id[BUILD_ID_BYTES] : BUILD_ID_BYTES);
    event->build_id.path = cursor_text(body);
}

static void decode_body(struct event *event, struct cursor *body)
{
    switch (event->record.type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
        decode_mmap(event, body);
        break;
    case RECORD_COMM:
        event->kind = EVENT_COMM;
        decode_task(event, body);
        event->comm = (struct comm_event){cursor_text(body), event->record.misc & MISC_COMM_EXEC};
        break;
    case RECORD_FORK:
    case RECORD_EXIT:
        decode_fork_or_exit(event, body);
        break;
    case RECORD_KSYMBOL:
        decode_ksymbol(event, body);
        break;
    case RECORD_BUILD_ID:
        decode_build_id(event, body);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        event->kind = EVENT_DEFERRED_CALLCHAIN;
        event->deferred.cookie = cursor_u64(body);
        event->deferred.callchain = cursor_slice(body, cursor_u64(body), 8);
        break;
    case RECORD_LOST:
    case RECORD_LOST_SAMPLES:
        event->kind = EVENT_LOST;
        cursor_take(body, event->record.type == RECORD_LOST ? 8 : 0);
        event->lost = cursor_u64(body);
        break;
    default:
        break;
    }
}

static inline bool is_from_kernel(const struct record *record)
{
    return record->type <= RECORD_LAST_KERNEL_TYPE;
}

static inline uint64_t time_in(const struct record *record, const struct attr *attr)
{
    if (record->type == RECORD_SAMPLE)
        return has_fixed_fields(record, attr) ? fixed_u64(record, attr->time_at, 0) : 0;
    if (attr->trailer_time_back < 0)
        return 0;
    struct cursor body = record_body(record);
    cursor_take(&body, body.left - (size_t)attr->trailer_time_back);
    return body.overrun ? 0 : cursor_u64(&body);
}

uint64_t event_plain_sample_time(const struct record *record, const struct attrs *attrs)
{
    const struct attr *attr = record->type == RECORD_SAMPLE ? attrs_for(attrs, record) : NULL;
    return attr && !(attr->sample_type & SAMPLE_VARIABLE_FIELDS) ? time_in(record, attr) : 0;
}

uint64_t event_time(const struct record *record, const struct attrs *attrs)
{
    const struct attr *attr = is_from_kernel(record) ? attrs_for(attrs, record) : NULL;
    return attr ? time_in(record, attr) : 0;
}

static bool decode_other(struct event *event, const struct attr *attr)
{
    const struct record *record = &event->record;
    struct cursor body = record_body(record);
    if (attr && attr->trailer_size) {
        event->trailer_size = (size_t)attr->trailer_size;
        event->time_ns = time_in(record, attr);
        struct cursor trailer = body;
        body = cursor_slice(&trailer, trailer.left - event->trailer_size, 1);
        if (trailer.overrun)
            return false;
        if (record->type == RECORD_CALLCHAIN_DEFERRED && attr->sample_type & SAMPLE_TID)
            decode_task(event, &trailer);
    }
    decode_body(event, &body);
    return !body.overrun;
}

bool event_decode(struct event *event, const struct attrs *attrs)
{
    const struct record *record = &event->record;
    const struct attr *attr = is_from_kernel(record) ? attrs_for(attrs, record) : NULL;
    event->kind = EVENT_OTHER;
    event->mode = (enum cpumode)(record->misc & MISC_CPUMODE);
    event->pid = event->tid = -1;
    event->time_ns = 0;
    event->trailer_size = 0;
    if (record->type == RECORD_SAMPLE)
        return !attr || decode_sample(event, attr, attrs);
    return decode_other(event, attr);
}
