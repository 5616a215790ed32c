/* Go: the runtime's own heap profile, read from outside, since most Go programs load no probe. */
#include "base/file.h"
#include "runtimes/go_spans.h"
#include "runtimes/samples.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    OLDEST_MINOR = 19,
    NEWEST_MINOR = 26,
    CYCLES = 3,
    SWEEPER = 8, /* in runtime.sweep: its goroutine, which is an object of the heap */
    SWEEPER_IS_PARKED = 16,
    BUCKETS_MAX = 1 << 22 /* more is a list that was torn */
};

/* As in the runtime's mprof.go. The stack follows, and then the record. */
struct bucket {
    uint64_t next, next_of_all, type, hash, size, depth;
};

struct bucket_counts {
    struct counts {
        uint64_t allocations, frees, allocated_bytes, freed_bytes;
    } active, future[CYCLES];
};

struct programs_seen {
    ARRAY(struct go_program *) list;
};

static void free_state(void *state)
{
    struct programs_seen *seen = state;
    array_for_each(struct go_program *, program, &seen->list)
        go_program_free(*program);
    array_free(HEAP_SYMBOLS, &seen->list);
    heap_free(HEAP_SYMBOLS, seen, sizeof *seen);
}

static struct go_program *program_of(struct adaptation *adaptation, pid_t tid)
{
    struct path path = path_of("/proc/%d/exe", (int)tid);
    struct stat now;
    if (stat(path.text, &now) != 0)
        return NULL;
    if (!adaptation->state)
        adaptation->state = heap_new(HEAP_SYMBOLS, struct programs_seen);
    struct programs_seen *seen = adaptation->state;
    struct go_program *program = NULL;
    array_for_each(struct go_program *, known, &seen->list) {
        const struct stat *then = &(*known)->status;
        if (then->st_dev == now.st_dev && then->st_ino == now.st_ino &&
            memcmp(&then->st_ctim, &now.st_ctim, sizeof now.st_ctim) == 0)
            program = *known;
    }
    if (!program)
        program = *array_push(HEAP_SYMBOLS, &seen->list) = go_program_new(path.text, &now);
    program->path = path;
    return program;
}

static uint64_t read_variable(struct go_process go, enum go_variable which, uint64_t offset,
                              size_t size)
{
    uint64_t value = 0;
    file_read_at(go.memory, &value, size, go.bias + go.program->variables[which] + offset);
    return value;
}

static bool has_variables(const struct go_program *program)
{
    return program->variables[GO_BUCKETS] && program->variables[GO_RATE] &&
           program->variables[GO_CYCLE] && program->variables[GO_SWEEP] &&
           program->variables[GO_HEAP] && program->variables[GO_GOROUTINES];
}

/* Its program is NULL unless it can be profiled. Close `memory` in any case. */
static struct go_process open_process(struct adaptation *adaptation, pid_t tid, int mode)
{
    struct go_process go = {program_of(adaptation, tid), -1};
    if (!go.program || !go.program->is_go)
        return (struct go_process){NULL, -1};
    go.bias = proc_auxv(tid, AT_ENTRY) - go.program->entry;
    go.memory = open(path_of("/proc/%d/mem", (int)tid).text, mode | O_CLOEXEC);
    char name[PATH_MAX] = "";
    proc_program(tid, name);
    if (!go.program->variables[GO_VERSION])
        adaptation_fail(adaptation, "%.80s is stripped; build it without -ldflags=-s",
                        base_name(name));
    else if (go.memory < 0)
        adaptation_fail(adaptation, "the memory of %.80s may not be read", base_name(name));
    else if (has_variables(go.program))
        return go;
    else
        adaptation_fail(adaptation, "%.80s has a runtime older than Go 1.%d's", base_name(name),
                        OLDEST_MINOR);
    go.program = NULL;
    return go;
}

static bool write_variable(struct go_process go, enum go_variable which, const void *value,
                           size_t size)
{
    return pwrite(go.memory, value, size, (off_t)(go.bias + go.program->variables[which])) >= 0;
}

/* At Go's own rate, a holder of 50 MiB would be off by more than a tenth in one run of three. */
static void began(struct adaptation *adaptation, const struct member *member)
{
    struct go_process go = open_process(adaptation, member->pid, O_RDWR);
    uint64_t flag = go.program ? go.program->variables[GO_RATE_IS_OFF] : 0;
    if (flag && read_variable(go, GO_RATE_IS_OFF, 0, sizeof(bool)) &&
        !write_variable(go, GO_RATE_IS_OFF, &(bool){false}, sizeof(bool)))
        adaptation_fail(adaptation, "its heap profile could not be turned on");
    if (go.program && read_variable(go, GO_RATE, 0, sizeof(int64_t)) > SAMPLE_BYTES)
        write_variable(go, GO_RATE, &(int64_t){SAMPLE_BYTES}, sizeof(int64_t));
    file_close(go.memory);
}

static bool is_known_version(struct adaptation *adaptation, struct go_process go)
{
    char version[32] = "";
    file_read_at(
        go.memory, version,
        MIN(read_variable(go, GO_VERSION, sizeof(uint64_t), sizeof(uint64_t)), sizeof version - 1),
        read_variable(go, GO_VERSION, 0, sizeof(uint64_t)));
    long minor = starts_with(version, "go1.") ? strtol(version + strlen("go1."), NULL, 10) : 0;
    if (minor >= OLDEST_MINOR && minor <= NEWEST_MINOR)
        return true;
    if (*version) /* a position-independent program has none until it is relocated */
        adaptation_fail(adaptation, "it was built by %s; Go 1.%d to 1.%d are known", version,
                        OLDEST_MINOR, NEWEST_MINOR);
    return false;
}

struct moment {
    double rate; /* the mean distance between samples */
    uint32_t cycle;
    bool has_swept;
};

/*
 * An allocation is filed two cycles ahead, and its free one ahead as the sweep finds it. So once
 * the sweep is over, the next cycle's counts tell what the last collection left.
 */
static struct sampled weigh(const struct bucket_counts *record, uint64_t size, struct moment now)
{
    const struct counts *due = &record->future[now.cycle % CYCLES],
                        *swept = &record->future[(now.cycle + 1) % CYCLES];
    uint64_t judged = record->active.allocations + due->allocations,
             dead = record->active.frees + due->frees,
             fresh = record->future[(now.cycle + 2) % CYCLES].allocations;
    *(now.has_swept ? &judged : &fresh) += swept->allocations;
    dead += now.has_swept ? swept->frees : 0;
    double each = now.rate > 1 ? -1 / expm1(-(double)MAX(size, 1) / now.rate) : 1,
           bytes = each * (double)size, settled = (double)subtract_saturating(judged, dead);
    return (struct sampled){{settled * bytes, settled * each},
                            {(double)fresh * bytes, (double)fresh * each},
                            (double)dead * bytes};
}

static uint32_t owner_of(struct adaptation *adaptation, struct go_process go, uint64_t stack,
                         uint64_t depth, struct owners *owners)
{
    uint64_t frames[JOURNAL_DEPTH] = {0};
    size_t kept = 0;
    depth = MIN(depth, JOURNAL_DEPTH);
    file_read_at(go.memory, frames, depth * sizeof *frames, stack);
    for (size_t i = 0; i < depth; i++)
        kept += (frames[kept] = go_program_frame(go.program, adaptation, frames[i] - go.bias)) != 0;
    if (!kept)
        frames[kept++] =
            adaptation_name(adaptation, &(struct place){RUNTIME_GO, 0, "(Go's runtime)"});
    return owners_add(owners, NULL, frames, kept);
}

/* Go does not touch what it has fresh from the kernel, so an object may be only partly there. */
static void keep_resident_part(struct sampled *sampled, const struct bucket_presence *presence)
{
    double share = presence->sampled_bytes
                       ? (double)presence->resident_bytes / (double)presence->sampled_bytes
                       : 1;
    sampled->settled.bytes *= share;
    sampled->fresh.bytes *= share;
    sampled->dead_bytes *= share;
}

static void add_buckets(struct adaptation *adaptation, struct go_process go, struct moment now,
                        struct runtime_process process, struct object_heap *heap)
{
    struct samples samples = {0};
    struct table presences = TABLE_OF(HEAP_ANALYSIS, struct bucket_presence, size); /* in step */
    struct bucket bucket = {.next_of_all = read_variable(go, GO_BUCKETS, 0, sizeof(uint64_t))};
    while (bucket.next_of_all && presences.count < BUCKETS_MAX &&
           !table_find(&presences, &bucket.next_of_all)) {
        uint64_t address = bucket.next_of_all, stack = address + sizeof bucket;
        struct bucket_counts record;
        if (file_read_at(go.memory, &bucket, sizeof bucket, address) != sizeof bucket ||
            file_read_at(go.memory, &record, sizeof record,
                         stack + bucket.depth * sizeof(uint64_t)) != sizeof record)
            break;
        ((struct bucket_presence *)table_put(&presences, &address))->size = bucket.size;
        *array_push(HEAP_ANALYSIS, &samples.stacks) =
            (struct stack_samples){owner_of(adaptation, go, stack, bucket.depth, process.owners),
                                   weigh(&record, bucket.size, now)};
    }
    go_measure_samples(go, process.resident, &presences);
    for (size_t i = 0; i < samples.stacks.count; i++)
        keep_resident_part(&samples.stacks.items[i].sampled, table_at(&presences, i));
    table_free(&presences);
    samples_move(&samples, process.owners, heap);
}

struct heap_search {
    uint64_t object;
    struct range run; /* of anonymous regions, side by side */
};

static void extend_run(const struct region *region, void *context)
{
    struct heap_search *search = context;
    if (*region->name && !starts_with(region->name, "[anon: Go:"))
        return;
    if (region->start == search->run.end)
        search->run.end = region->end;
    else if (!range_has(search->run, search->object))
        search->run = (struct range){region->start, region->end};
}

/* The heap grows in one piece, far from all else, and since Go 1.26 from a random address. */
static void describe_heap(struct adaptation *adaptation, struct go_process go,
                          struct runtime_process process, struct object_heap *heap)
{
    struct moment now = {(double)(int64_t)read_variable(go, GO_RATE, 0, sizeof(int64_t)),
                         (uint32_t)read_variable(go, GO_CYCLE, 0, sizeof(uint32_t)) >> 1,
                         read_variable(go, GO_SWEEP, SWEEPER_IS_PARKED, sizeof(bool))};
    /* Before its runtime has started, it is off in any program. */
    if (now.rate <= 0 && now.cycle)
        adaptation_fail(adaptation, "its runtime.MemProfileRate is 0");
    struct heap_search search = {read_variable(go, GO_SWEEP, SWEEPER, sizeof(uint64_t))};
    proc_regions(process.resident->member->live_thread, false, extend_run, &search);
    if (now.rate <= 0 || !range_has(search.run, search.object))
        return;
    *array_push(HEAP_ANALYSIS, &heap->arenas) = search.run;
    if (!go_program_find_fields(go.program)) {
        adaptation_fail(adaptation, "it has no DWARF; build it without -ldflags=-w");
        return;
    }
    heap->rest = "(free in Go's heap)";
    go_add_stacks(adaptation, go, process, heap);
    add_buckets(adaptation, go, now, process, heap);
}

static void describe(struct adaptation *adaptation, struct runtime_process process,
                     struct object_heap *heap)
{
    struct go_process go =
        open_process(adaptation, process.resident->member->live_thread, O_RDONLY);
    if (go.program && is_known_version(adaptation, go))
        describe_heap(adaptation, go, process, heap);
    file_close(go.memory);
}

const struct runtime go_runtime = {"Go",     RUNTIME_GO, .is_sampled = true,
                                   describe, began,      .free_state = free_state};
