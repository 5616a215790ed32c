#include "pages/programs.h"

#include "pages/rings.h"
#include "process/proc.h"
#include "replay/images.h"

#include <sys/mman.h>

#define OFFSET_MASK (((uint64_t)1 << 40) - 1)

enum {
    EXITS_REMEMBERED = 64,
    SEGMENTS_MAX = 4,
    READ_AND_EXECUTE = PROT_READ | PROT_EXEC,
};

/* A binary's writable segments, and its first executable one. */
struct layout {
    uint32_t dso;
    bool is_read;
    size_t count;
    GElf_Phdr code, data[SEGMENTS_MAX];
};

static const struct symbol_options on_this_machine;

/* After the probe's, so that one profile can have the frames of both. */
static uint64_t base_of(uint32_t number)
{
    return module_base(LEDGER_MODULES + number);
}

static struct image describe(const void *programs, uint32_t number)
{
    return dso_image(((const struct programs *)programs)->machine.dsos.list.items[number]);
}

void programs_init(struct programs *programs)
{
#ifdef __x86_64__
    const enum architecture own = ARCHITECTURE_X86_64;
#else
    const enum architecture own = ARCHITECTURE_AARCH64;
#endif
    *programs = (struct programs){
        .rules = rule_cache_new((struct symbolizer){&on_this_machine, describe, programs}, own),
        .layouts = TABLE_OF(HEAP_SYMBOLS, struct layout, is_read),
        generated_code_new()};
    machine_init(&programs->machine, STRATEGY_LEAN,
                 (struct reaper_plan){.window = EXITS_REMEMBERED});
}

void programs_free(struct programs *programs)
{
    rule_cache_free(&programs->rules);
    machine_free(&programs->machine);
    array_free(HEAP_READER, &programs->frames.list);
    array_free(HEAP_READER, &programs->addresses);
    table_free(&programs->layouts);
    generated_code_free(&programs->generated);
}

struct look {
    struct programs *programs;
    pid_t pid;
};

static void add_region(const struct region *region, void *context)
{
    const struct look *look = context;
    struct event event = {EVENT_MMAP, CPUMODE_USER, look->pid, look->pid,
                          .mmap = {region->start, region->end - region->start, region->offset,
                                   READ_AND_EXECUTE, .identity.words[1] = region->inode,
                                   .path = *region->name ? region->name : "//anon"}};
    if (region->permissions[2] == 'x')
        machine_apply(&look->programs->machine, &event);
}

void programs_look_at(struct programs *programs, pid_t pid)
{
    proc_regions(pid, false, add_region, &(struct look){programs, pid});
}

/* Like a return address, it lies one byte past what it stands for. */
static uint64_t frame_at(struct programs *programs, const struct located_frame *frame)
{
    struct location location = frame->location;
    if (location.dso && location.dso->kind == DSO_JIT)
        return generated_code_frame(&programs->generated, location.dso, frame->address);
    if (!location.dso || (location.dso->kind != DSO_FILE && location.dso->kind != DSO_VDSO))
        return base_of(0) + 1;
    return base_of(location.dso->index + 1) + (location.offset & OFFSET_MASK) + 1;
}

uint32_t programs_unwind(struct programs *programs, const struct thread *thread,
                         const struct attr *attr, const struct user_state *user,
                         const struct outer_frames *outer, struct owners *owners)
{
    programs->frames.list.count = programs->addresses.count = 0;
    struct user_state inner = *user;
    uint64_t reach = outer->depth ? outer->boundary - user_state_stack_pointer(user) : UINT64_MAX;
    inner.stack.left = MIN(inner.stack.left, reach);
    enum stack_end end = user_stack_unwind(&inner, attr, &programs->rules, &programs->machine,
                                           thread, &programs->frames);
    array_for_each(const struct located_frame, frame, &programs->frames.list)
        *array_push(HEAP_READER, &programs->addresses) = frame_at(programs, frame);
    if (outer->depth) {
        /* The copy now ends within the interpreter's frame. */
        programs->addresses.count -= reach < user->stack.left && programs->addresses.count;
        memcpy(array_extend(HEAP_READER, &programs->addresses, outer->depth), outer->frames,
               outer->depth * sizeof *outer->frames);
        end = STACK_WHOLE;
    }
    return owners_add(owners, end == STACK_TOO_DEEP ? TOO_DEEP : NULL, programs->addresses.items,
                      programs->addresses.count);
}

static const struct layout *layout_of(struct programs *programs, const struct dso *dso)
{
    struct layout *layout = table_put(&programs->layouts, &dso->index);
    if (layout->is_read)
        return layout;
    layout->is_read = true;
    struct image image = dso_image(dso);
    struct binary *binary = binary_open(&on_this_machine, &image);
    array_for_each(const GElf_Phdr, segment, &binary->segments) {
        if (segment->p_flags & PF_X && !layout->code.p_memsz)
            layout->code = *segment;
        if (segment->p_flags & PF_W && layout->count < SEGMENTS_MAX)
            layout->data[layout->count++] = *segment;
    }
    binary_close(binary);
    return layout;
}

void programs_find_data(struct programs *programs, pid_t pid, struct data_ranges *ranges)
{
    const struct threads *threads = &programs->machine.threads;
    const struct thread *thread = threads_find(threads, pid);
    ranges->list.count = 0;
    for (const struct mapbench_mapping *mapping = NULL;
         thread && (mapping = threads->strategy->storage->next(
                        threads->instance, &thread->process->space, mapping ? mapping->end : 0));) {
        const struct dso *dso = mapping->dso;
        const struct layout *layout = dso->kind == DSO_FILE ? layout_of(programs, dso) : NULL;
        if (!layout || layout->code.p_offset - mapping->pgoff >= mapping->end - mapping->start)
            continue;
        uint64_t bias =
            mapping->start + layout->code.p_offset - mapping->pgoff - layout->code.p_vaddr;
        for (const GElf_Phdr *data = layout->data; data < layout->data + layout->count; data++)
            *array_push(HEAP_ANALYSIS, &ranges->list) =
                (struct data_range){bias + data->p_vaddr, bias + data->p_vaddr + data->p_memsz,
                                    base_of(dso->index + 1) + data->p_offset + 1};
    }
}

void programs_list_modules(const struct programs *programs, struct raw_profile *profile)
{
    *array_push(HEAP_ANALYSIS, &profile->modules) = (struct module){
        base_of(0), base_of(1) - 1, .addressing = BY_FILE_OFFSET, .path = GENERATED_CODE};
    array_for_each(struct dso *const, known, &programs->machine.dsos.list) {
        const struct dso *dso = *known;
        if (dso->kind != DSO_FILE && dso->kind != DSO_VDSO)
            continue;
        struct module *module = array_push(HEAP_ANALYSIS, &profile->modules);
        *module = (struct module){base_of(dso->index + 1), base_of(dso->index + 2) - 1,
                                  dso->identity.words[1], .addressing = BY_FILE_OFFSET,
                                  .id = dso->build_id};
        text_format(module->path, sizeof module->path, "%s", dso->path);
    }
}
