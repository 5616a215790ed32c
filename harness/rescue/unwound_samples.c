#include "rescue/unwound_samples.h"

/* Where the fields lie in a perf_event_attr. */
enum {
    SAMPLE_TYPE_AT = 24,
    FLAGS_AT = 40,
    USER_REGISTERS_AT = 80,
    USER_STACK_END = 92,
    EXCLUDES_USER_CHAIN_BIT = 22
};

void unwound_amend_attr(unsigned char *raw, size_t size, bool swap)
{
    if (size < USER_STACK_END)
        return;
    struct cursor field = cursor_over(raw + SAMPLE_TYPE_AT, sizeof(uint64_t), swap);
    uint64_t fields = cursor_u64(&field);
    if (!(fields & SAMPLE_STACK_USER))
        return;
    fields = (fields | SAMPLE_CALLCHAIN) & ~(uint64_t)(SAMPLE_STACK_USER | SAMPLE_REGS_USER);
    fields = swap ? __builtin_bswap64(fields) : fields;
    memcpy(raw + SAMPLE_TYPE_AT, &fields, sizeof fields);
    memset(raw + USER_REGISTERS_AT, 0, USER_STACK_END - USER_REGISTERS_AT);
    unsigned bit = EXCLUDES_USER_CHAIN_BIT % 8;
    raw[FLAGS_AT + EXCLUDES_USER_CHAIN_BIT / 8] &= (unsigned char)~(1U << (swap ? 7 - bit : bit));
}

void unwound_amend_descriptions(unsigned char *section, size_t size, bool swap)
{
    struct cursor cursor = cursor_over(section, size, swap);
    uint32_t count = cursor_u32(&cursor), attr_size = cursor_u32(&cursor);
    for (const unsigned char *raw; count-- && (raw = cursor_take(&cursor, attr_size));) {
        unwound_amend_attr(section + (raw - section), attr_size, swap);
        uint32_t ids = cursor_u32(&cursor);
        cursor_take(&cursor, cursor_u32(&cursor));
        cursor_slice(&cursor, ids, sizeof(uint64_t));
        if (cursor.overrun)
            return;
    }
}

static bool starts_context(const struct sample *sample, size_t i)
{
    return !i || sample->frames[i].mode != sample->frames[i - 1].mode;
}

static void draft_chain(struct draft *draft, const struct sample *sample)
{
    size_t depth = sample ? sample->depth : 0, words = depth;
    for (size_t i = 0; i < depth; i++)
        words += starts_context(sample, i);
    draft_u64(draft, words);
    for (size_t i = 0; i < depth; i++) {
        enum cpumode mode = sample->frames[i].mode;
        if (starts_context(sample, i))
            draft_u64(draft, mode == CPUMODE_KERNEL ? CONTEXT_KERNEL
                             : mode == CPUMODE_USER ? CONTEXT_USER
                                                    : CONTEXT_HYPERVISOR);
        /* It lies within the call, as perf's own unwinder gives it, so inline frames come right. */
        draft_u64(draft, sample->frames[i].address);
    }
}

void unwound_draft(struct draft *draft, const struct event *event, const struct attr *attr,
                   const struct sample *sample)
{
    const struct sample_event *fields = &event->sample;
    struct cursor body = record_body(&event->record);
    size_t chain_end = fields->callchain_at + fields->callchain.left +
                       (attr->sample_type & SAMPLE_CALLCHAIN ? sizeof(uint64_t) : 0),
           user_end = fields->user.at + fields->user.size;
    draft_begin(draft, RECORD_SAMPLE, event->record.misc);
    draft_bytes(draft, body.at, fields->callchain_at);
    draft_chain(draft, sample);
    draft_bytes(draft, body.at + chain_end, fields->user.at - chain_end);
    draft_bytes(draft, body.at + user_end, body.left - user_end);
}
