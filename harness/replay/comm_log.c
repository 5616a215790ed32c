#include "replay/comm_log.h"

struct comm_key {
    struct digest comm;
    uint64_t unnamed_thread; /* its serial, if there is no comm */
};

struct logged_comm {
    struct comm_key key;
    uint32_t name;
    bool is_final;
};

struct comm_log comm_log_new(struct names *names)
{
    return (struct comm_log){TABLE_OF(HEAP_ANALYSIS, struct logged_comm, name), names, 0};
}

void comm_log_free(struct comm_log *log)
{
    table_free(&log->entries);
}

void comm_log_rename(struct comm_log *log, const struct thread *thread)
{
    struct logged_comm *entry =
        table_find(&log->entries, &(struct comm_key){.unnamed_thread = thread->serial});
    if (entry && !entry->is_final) {
        entry->name = names_add(log->names, thread->comm->text);
        entry->is_final = true;
    }
}

uint32_t comm_log_entry(struct comm_log *log, const struct thread *thread)
{
    struct comm_key key = thread->comm ? (struct comm_key){.comm = thread->comm->digest}
                                       : (struct comm_key){.unnamed_thread = thread->serial};
    size_t known = log->entries.count;
    /* Samples mostly come in runs of one name. */
    if (log->latest < known && memcmp(table_at(&log->entries, log->latest), &key, sizeof key) == 0)
        return log->latest;
    struct logged_comm *entry = table_put(&log->entries, &key);
    struct short_text placeholder;
    if (log->entries.count > known)
        entry->name = names_add(log->names, thread_name(thread, &placeholder));
    return log->latest = table_position(&log->entries, entry);
}

uint32_t comm_log_name(const struct comm_log *log, uint32_t entry)
{
    return ((const struct logged_comm *)table_at(&log->entries, entry))->name;
}
