#include "model/comms.h"

struct comm_entry {
    struct digest digest;
    struct comm *comm;
};

struct comms comms_new(void)
{
    return (struct comms){TABLE_OF(HEAP_THREADS, struct comm_entry, comm)};
}

void comms_free(struct comms *comms)
{
    table_free(&comms->by_digest);
}

struct comm *comms_get(struct comms *comms, const char *text)
{
    struct digest digest = digest_of(text);
    struct comm_entry *entry = table_put(&comms->by_digest, &digest);
    if (!entry->comm) {
        size_t size = strlen(text) + 1;
        entry->comm = heap_alloc(HEAP_THREADS, sizeof *entry->comm + size);
        *entry->comm = (struct comm){.digest = digest};
        memcpy(entry->comm->text, text, size);
    }
    return comm_retain(entry->comm);
}

struct comm *comm_retain(struct comm *comm)
{
    if (comm)
        comm->refs++;
    return comm;
}

void comms_release(struct comms *comms, struct comm *comm)
{
    if (!comm || --comm->refs)
        return;
    table_remove(&comms->by_digest, table_find(&comms->by_digest, &comm->digest));
    heap_free(HEAP_THREADS, comm, sizeof *comm + strlen(comm->text) + 1);
}
