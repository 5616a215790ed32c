#include "workloads/synth.h"

#include "base/output.h"
#include "base/random.h"
#include "base/text.h"
#include "workloads/binaries.h"
#include "workloads/recorder.h"

enum {
    REUSED_PIDS = 1024,
    JIT_MAP_FILES = 16,
    DEPTH_MAX = 4,
    FILE_MAPS_OF_A_JIT = 3,
    KERNEL_PERCENT = 15,
    KERNEL_DEPTH = 4,
    CALLERS = 3, /* that a function has */
};

#define PARENT_START 0x7f0000000000U
#define EXEC_START 0x550000000000U
#define MAP_STRIDE (4 * MIB)

struct task {
    struct task_id id;
    unsigned binary;
    uint64_t base; /* of what it exec'd; PARENT_START while it runs in the parent's maps */
};

struct lane {
    const struct shape_step *next;
    struct task tasks[DEPTH_MAX]; /* from the one that started it to the current one */
    size_t depth;                 /* 0 while no task of its own is running */
};

struct world {
    const struct shape *shape;
    struct shape_size size;
    struct random random;
    unsigned depth;
    uint64_t chain[SYNTH_DEPTH_MAX + 8];
    struct recorder recorder;
    struct binary binaries[BINARIES];
    bool is_mapped[BINARIES];
    struct task parent, residents[RESIDENTS_MAX], last_exited;
    size_t resident_count;
    struct lane lanes[LANES_MAX];
    uint64_t pids_given, tools_run;
    bool pid_in_use[REUSED_PIDS];
};

static uint64_t pick(struct world *world, uint64_t bound)
{
    return random_below(&world->random, bound);
}

static void map_part(struct world *world, struct task_id task, unsigned index, uint64_t start,
                     uint64_t length)
{
    const struct binary *binary = &world->binaries[index];
    world->is_mapped[index] = true;
    record_mmap(&world->recorder, task, CPUMODE_USER,
                &(struct mmap_event){.start = start,
                                     .length = length,
                                     .pgoff = TEXT_OFFSET,
                                     .prot = MMAP_READ | MMAP_EXEC,
                                     .flags = MMAP_PRIVATE,
                                     .identity = {{8, 1000 + index, 1}},
                                     .path = binary->path});
}

static void map_binary(struct world *world, struct task_id task, unsigned index, uint64_t start)
{
    map_part(world, task, index, start, world->binaries[index].text_size);
}

static void map_jit_code(struct world *world, struct task_id task, uint64_t offset, uint64_t length)
{
    record_mmap(&world->recorder, task, CPUMODE_USER,
                &(struct mmap_event){.start = JIT_START + offset,
                                     .length = MIN(length, JIT_SIZE - offset),
                                     .prot = MMAP_READ | MMAP_WRITE | MMAP_EXEC,
                                     .flags = MMAP_PRIVATE,
                                     .path = "//anon"});
}

/* A task's maps lie MAP_STRIDE apart: its program, libc, the loader, then libraries. */
static unsigned binary_in_slot(unsigned program, uint64_t slot)
{
    const unsigned first[] = {program, BINARY_LIBC, BINARY_LOADER};
    return slot < LENGTH(first)
               ? first[slot]
               : FIRST_LIBRARY + (unsigned)((slot + 2 * (uint64_t)program) % LIBRARIES);
}

static void map_slots(struct world *world, const struct task *task, uint64_t count)
{
    for (uint64_t slot = 0; slot < count; slot++)
        map_binary(world, task->id, binary_in_slot(task->binary, slot),
                   task->base + slot * MAP_STRIDE);
}

static uint64_t parent_slots(const struct world *world)
{
    return world->shape->has_jit ? MIN(world->size.maps, FILE_MAPS_OF_A_JIT) : world->size.maps;
}

static void exec(struct world *world, struct task *task, unsigned binary, bool is_exec)
{
    task->binary = binary == FIRST_TOOL ? binary + (unsigned)(world->tools_run++ % TOOLS) : binary;
    task->base = EXEC_START + pick(world, 1 << 24) * 4096 * 16;
    record_comm(&world->recorder, task->id, world->binaries[task->binary].name, is_exec);
    map_slots(world, task, 3 + world->binaries[task->binary].libraries);
}

static int32_t new_pid(struct world *world)
{
    if (!world->shape->is_system_wide)
        return (int32_t)(FIRST_SYNTHETIC_PID + world->pids_given++);
    while (world->pid_in_use[world->pids_given % REUSED_PIDS])
        world->pids_given++;
    world->pid_in_use[world->pids_given % REUSED_PIDS] = true;
    return (int32_t)(FIRST_SYNTHETIC_PID + world->pids_given % REUSED_PIDS);
}

static void release_pid(struct world *world, int32_t pid)
{
    world->pid_in_use[(pid - FIRST_SYNTHETIC_PID) % REUSED_PIDS] = false;
}

static struct task spawn(struct world *world, const struct task *parent, bool is_thread,
                         bool flagged)
{
    struct task child = *parent;
    child.id.tid = new_pid(world);
    child.id.pid = is_thread ? parent->id.pid : child.id.tid;
    record_fork(&world->recorder, parent->id, child.id, flagged);
    return child;
}

static void start_world(struct world *world)
{
    const struct shape *shape = world->shape;
    for (unsigned i = 0; i < BINARIES; i++)
        world->binaries[i] = binary_describe(i);
    record_mmap(&world->recorder, (struct task_id){-1, 0}, CPUMODE_KERNEL,
                &(struct mmap_event){.start = KERNEL_START,
                                     .length = (uint64_t)KERNEL_FUNCTIONS * FUNCTION_STRIDE,
                                     .pgoff = KERNEL_START,
                                     .prot = MMAP_EXEC,
                                     .path = "[kernel.kallsyms]_text"});
    if (!shape->is_system_wide)
        recorder_start_clock(&world->recorder);

    int32_t pid = new_pid(world);
    struct task *parent = &world->parent;
    world->last_exited = *parent = (struct task){{pid, pid}, shape->parent, PARENT_START};
    record_comm(&world->recorder, parent->id, world->binaries[parent->binary].name,
                !shape->is_system_wide);
    map_slots(world, parent, parent_slots(world));
    /* Each region overlaps the next by half. */
    uint64_t regions = world->size.maps - parent_slots(world);
    for (uint64_t i = 0; i < regions; i++)
        map_jit_code(world, parent->id, i * JIT_SIZE / regions, 2 * (JIT_SIZE / regions));

    world->resident_count = MIN(shape->residents, world->size.forks / 4);
    for (size_t i = 0; i < world->resident_count; i++) {
        world->residents[i] = spawn(world, parent, false, shape->is_system_wide);
        if (shape->is_system_wide)
            exec(world, &world->residents[i], FIRST_TOOL, false);
    }
    if (shape->is_system_wide)
        recorder_start_clock(&world->recorder);
}

static void end_task(struct world *world, struct lane *lane)
{
    world->last_exited = lane->tasks[lane->depth--];
    record_exit(&world->recorder, world->last_exited.id);
    release_pid(world, world->last_exited.id.tid);
}

/* A few pages of another file, so that a sample in either remainder needs the right offset. */
static void split_map(struct world *world, struct task_id task)
{
    uint64_t slot = pick(world, parent_slots(world));
    uint64_t pages = world->binaries[binary_in_slot(world->parent.binary, slot)].text_size / 4096;
    unsigned index = FIRST_LIBRARY + (unsigned)pick(world, LIBRARIES);
    uint64_t start = PARENT_START + slot * MAP_STRIDE + pick(world, MAX(pages, 1)) * 4096;
    /* Now and then the whole file is mapped again, or soon nothing would be left of it. */
    if (pick(world, 4))
        map_part(world, task, index, start, 4096);
    else
        map_binary(world, task, binary_in_slot(world->parent.binary, slot),
                   PARENT_START + slot * MAP_STRIDE);
}

static void take_step(struct world *world, struct lane *lane, struct shape_step step)
{
    struct task *task = &lane->tasks[lane->depth];
    switch (step.action) {
    case DO_FORK:
    case DO_THREAD:
        lane->tasks[++lane->depth] = spawn(world, task, step.action == DO_THREAD, false);
        break;
    case DO_EXEC:
        exec(world, task, step.binary, true);
        break;
    case DO_SOMETIMES_MAP:
        if (pick(world, 16) == 0) {
            /* Not an argument: compilers evaluate those in different orders. */
            uint64_t start = task->base + pick(world, world->size.maps) * MAP_STRIDE + 4096;
            map_binary(world, task->id, FIRST_LIBRARY + (unsigned)pick(world, LIBRARIES), start);
        }
        break;
    case DO_SOMETIMES_RENAME:
        if (pick(world, 4) == 0)
            record_comm(&world->recorder, task->id, "worker", false);
        break;
    case DO_RECOMPILE:
    case DO_PARENT_RECOMPILE: {
        uint64_t offset = pick(world, JIT_SIZE / 4096) * 4096,
                 length = (1 + pick(world, 32)) * 4096;
        map_jit_code(world, step.action == DO_RECOMPILE ? task->id : world->parent.id, offset,
                     length);
        break;
    }
    case DO_SPLIT:
    case DO_PARENT_SPLIT:
        split_map(world, step.action == DO_SPLIT ? task->id : world->parent.id);
        break;
    case DO_EXIT:
        end_task(world, lane);
        break;
    default:
        break;
    }
}

static void advance(struct world *world, struct lane *lane)
{
    if (!lane->next || lane->next->action == DO_NOTHING_MORE) {
        lane->next = world->shape->steps;
        lane->tasks[0] = world->resident_count
                             ? world->residents[pick(world, world->resident_count)]
                             : world->parent;
    }
    take_step(world, lane, *lane->next++);
}

static const struct task *busy_task(struct world *world)
{
    if (world->shape->is_system_wide && pick(world, 50) == 0)
        return &world->last_exited;
    for (;;) {
        const struct lane *lane = &world->lanes[pick(world, world->shape->lanes)];
        const struct task *task = lane->depth ? &lane->tasks[lane->depth] : &world->parent;
        if (pick(world, 100) < world->binaries[task->binary].busyness)
            return task;
    }
}

/* Profiles are skewed: low offsets are hot, high ones rare. */
static uint64_t hot_offset(struct world *world, uint64_t size)
{
    return pick(world, 1 + pick(world, 1 + pick(world, size)));
}

static uint64_t slots_run_by(const struct world *world, const struct task *task)
{
    /* An exec'd program never runs its libraries, which are only mapped. */
    return task->base == PARENT_START ? parent_slots(world) : 3;
}

static uint64_t text_size_in(const struct world *world, const struct task *task, uint64_t slot)
{
    return world->binaries[binary_in_slot(task->binary, slot)].text_size;
}

static uint64_t user_address(struct world *world, const struct task *task)
{
    if (world->shape->has_jit && pick(world, 4))
        return JIT_START + pick(world, JIT_SIZE);
    if (world->shape->splits_maps) {
        uint64_t slot = pick(world, slots_run_by(world, task));
        return task->base + slot * MAP_STRIDE + pick(world, text_size_in(world, task, slot));
    }
    /* Mostly the program itself. */
    uint64_t slot = pick(world, 4) ? 0 : hot_offset(world, slots_run_by(world, task));
    return task->base + slot * MAP_STRIDE + hot_offset(world, text_size_in(world, task, slot));
}

/* Each function has the same few callers every time, one of them usual, so that stacks recur. */
static struct random caller_of(struct world *world, uint64_t offset)
{
    return (struct random){offset / FUNCTION_STRIDE * CALLERS +
                           (pick(world, 8) ? 0 : pick(world, CALLERS))};
}

static uint64_t *add_kernel_frames(struct world *world, uint64_t *chain, uint64_t address)
{
    *chain++ = CONTEXT_KERNEL;
    for (unsigned i = 0; i < KERNEL_DEPTH; i++) {
        *chain++ = address;
        struct random caller = caller_of(world, address);
        address = KERNEL_START +
                  random_below(&caller, (uint64_t)KERNEL_FUNCTIONS * FUNCTION_STRIDE >> 2 * i);
    }
    return chain;
}

static uint64_t *add_user_frames(struct world *world, uint64_t *chain, const struct task *task,
                                 uint64_t address)
{
    *chain++ = CONTEXT_USER;
    for (uint64_t left = world->depth - pick(world, world->depth / 2 + 1); left; left--) {
        *chain++ = address;
        struct random caller = caller_of(world, address - task->base);
        uint64_t slot =
            random_below(&caller, 4) ? 0 : random_below(&caller, slots_run_by(world, task));
        /* Stacks narrow towards main. */
        uint64_t reach = MIN(text_size_in(world, task, slot), left * 8 * FUNCTION_STRIDE);
        address = task->base + slot * MAP_STRIDE + random_below(&caller, reach);
    }
    return chain;
}

static void take_sample(struct world *world)
{
    const struct task *task = busy_task(world);
    bool is_idle = world->shape->is_system_wide && pick(world, 4) == 0;
    bool in_kernel = is_idle || pick(world, 100) < KERNEL_PERCENT;
    uint64_t ip =
        in_kernel ? KERNEL_START + hot_offset(world, (uint64_t)KERNEL_FUNCTIONS * FUNCTION_STRIDE)
                  : user_address(world, task);
    uint64_t *end = world->chain;
    if (world->depth && in_kernel)
        end = add_kernel_frames(world, end, ip);
    if (world->depth && !is_idle)
        end = add_user_frames(world, end, task, in_kernel ? user_address(world, task) : ip);
    record_sample(&world->recorder, is_idle ? (struct task_id){0, 0} : task->id,
                  in_kernel ? CPUMODE_KERNEL : CPUMODE_USER, ip, world->chain,
                  (size_t)(end - world->chain));
}

static void nest(struct world *world)
{
    struct lane lane = {.tasks = {spawn(world, &world->parent, false, false)}};
    take_step(world, &lane, (struct shape_step){.action = DO_SOMETIMES_MAP});
    release_pid(world, world->parent.id.tid);
    world->parent = lane.tasks[0];
}

static void run_world(struct world *world, bool is_nested)
{
    const struct recorder *recorder = &world->recorder;
    const struct shape_size *size = &world->size;
    start_world(world);
    while (recorder->forks < size->forks && !ferror(recorder->writer.file)) {
        if (is_nested)
            nest(world);
        else
            advance(world, &world->lanes[pick(world, world->shape->lanes)]);
        while (recorder->samples * size->forks < size->samples * recorder->forks)
            take_sample(world);
    }
    while (recorder->samples < size->samples && !ferror(recorder->writer.file))
        take_sample(world);
    for (struct lane *lane = world->lanes; lane < world->lanes + LANES_MAX; lane++)
        while (lane->depth)
            end_task(world, lane);
    record_exit(&world->recorder, world->parent.id);
}

static bool write_symbols(const struct world *world, const char *trace, bool publish,
                          struct error *error)
{
    char symfs[PATH_MAX], kallsyms[PATH_MAX];
    text_format(symfs, sizeof symfs, "%s.symfs", trace);
    text_format(kallsyms, sizeof kallsyms, "%s.kallsyms", trace);
    for (unsigned i = 0; i < BINARIES; i++)
        if (world->is_mapped[i] && !binary_write(i, symfs, error))
            return false;
    for (int32_t i = 0; world->shape->has_jit && i < JIT_MAP_FILES; i++)
        if (!jit_map_write(FIRST_SYNTHETIC_PID + i, symfs, publish, error))
            return false;
    return kallsyms_write(kallsyms, error);
}

static struct world *write_world(const struct synth_request *request, FILE *file, bool pipe_mode)
{
    struct world *world = heap_new(HEAP_ANALYSIS, struct world);
    world->shape = request->shape;
    world->size = request->size;
    world->random.state = request->seed;
    world->depth = request->depth ? request->depth : request->shape->depth;
    recorder_open(&world->recorder, file, pipe_mode, world->depth);
    run_world(world, request->is_nested);
    recorder_close(&world->recorder);
    return world;
}

void synth_stream(const struct synth_request *request, FILE *file)
{
    heap_free(HEAP_ANALYSIS, write_world(request, file, true), sizeof(struct world));
}

const struct output_kind synthetic_kallsyms = {"a kallsyms that synth wrote",
                                               kallsyms_is_synthetic};

bool synth_write(const struct synth_request *request, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    struct world *world = write_world(request, output.file, request->pipe_mode);
    bool written = output_flush(&output, error) &&
                   write_symbols(world, path, request->publishes_jit_maps, error) &&
                   output_commit(&output, error);
    output_abandon(&output);
    heap_free(HEAP_ANALYSIS, world, sizeof *world);
    return written;
}
