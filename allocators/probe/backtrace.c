#include "allocators/probe/backtrace.h"

#include "allocators/probe/eh_frame.h"
#include "allocators/probe/modules.h"
#include "allocators/probe/readable.h"
#include "unwind/step.h"

#include <errno.h>

enum {
    CHAIN_BITS = 15
};

/* What is known of one address. It never changes or goes, so finding it takes no lock. */
struct site {
    uint64_t address, frame;
    const struct site *next;
    const struct loaded *module;
    struct rule rule; /* only as much of it as is used */
};

static const struct site **chains;
static struct range own_code;

bool backtrace_start(void)
{
    own_code = modules_range_of(&chains);
    return OWN_ARCHITECTURE != ARCHITECTURE_OTHER &&
           (chains = shadow_map(sizeof(void *) << CHAIN_BITS));
}

static ALWAYS_INLINE const struct site **chain_of(uint64_t address)
{
    return &chains[(address ^ address >> CHAIN_BITS) % (1 << CHAIN_BITS)];
}

static ALWAYS_INLINE const struct site *known_site(uint64_t address)
{
    const struct site *site = __atomic_load_n(chain_of(address), __ATOMIC_ACQUIRE);
    while (site && (site->address != address || !site->module->map))
        site = site->next;
    return site;
}

static bool is_aarch64_signal_return(uint64_t address)
{
    static const uint32_t code[] = {0xd2801168, 0xd4000001}; /* mov x8, #139; svc #0 */
    return OWN_ARCHITECTURE == ARCHITECTURE_AARCH64 && is_readable(address) &&
           is_readable(address + 7) &&
           memcmp((const void *)address, code, sizeof code) == 0; // NOLINT(*-int-to-ptr)
}

static const struct site *add_site(const struct loaded *module, uint64_t address)
{
    static struct rule rule;
    eh_frame_find(module->eh_frame_header, address, &rule);
    if (is_aarch64_signal_return(address + 1))
        rule_for_aarch64_signal(&rule);
    const struct rule *best =
        rule.kind == RULE_NONE ? rule_for_frame_pointer(OWN_ARCHITECTURE) : &rule;
    struct site *site = probe_reserve(offsetof(struct site, rule) + rule_size(best));
    if (!site)
        return NULL;
    site->address = site->frame = address;
    if (module->number != NO_MODULE)
        site->frame += module_base(module->number) - module->bias;
    site->module = module;
    site->next = *chain_of(address);
    memcpy(&site->rule, best, rule_size(best));
    __atomic_store_n(chain_of(address), site, __ATOMIC_RELEASE);
    return site;
}

/* NULL outside every module, as in code that was compiled at run time. */
static __attribute__((cold, noinline)) const struct site *learn_site(uint64_t address)
{
    int saved_errno = errno;
    probe_lock();
    const struct loaded *module = modules_find(address);
    const struct site *site = module ? known_site(address) : NULL;
    if (module && !site)
        site = add_site(module, address);
    probe_unlock();
    errno = saved_errno;
    return site;
}

static ALWAYS_INLINE void capture(struct registers *registers)
{
    const unsigned stack = stack_pointer_of(OWN_ARCHITECTURE),
                   frame = frame_pointer_of(OWN_ARCHITECTURE);
    uint64_t *values = registers->values;
    registers->known = (uint64_t)1 << stack | (uint64_t)1 << frame;
    registers->in_memory = registers->pc = values[stack] = values[frame] = 0;
    registers->is_at_return = false;
#if defined(__x86_64__)
    __asm__ volatile("mov %%rsp, %1; mov %%rbp, %2; lea 0(%%rip), %0"
                     : "=a"(registers->pc), "=m"(values[stack]), "=m"(values[frame]));
#elif defined(__aarch64__)
    __asm__ volatile("str x29, %2; mov %1, sp; adr %0, ."
                     : "=r"(registers->pc), "=r"(values[stack]), "=m"(values[frame]));
#endif
}

struct walk {
    struct range *readable;
    uint64_t own_frames, base; /* what lies between is the same each time */
    struct cached_walk *cached;
};

static ALWAYS_INLINE bool read_and_record(void *context, uint64_t address, uint64_t *word)
{
    struct walk *walk = context;
    struct cached_walk *cached = walk->cached;
    bool is_read = readable_word(walk->readable, address, word);
    uint64_t distance = address - walk->base;
    if (range_has((struct range){walk->own_frames, walk->base}, address))
        return is_read;
    if (!is_read || distance >= INT32_MAX || cached->count >= WALK_READS_MAX) {
        cached->count = WALK_READS_MAX + 1;
        return is_read;
    }
    cached->reads[cached->count++] = (struct stack_read){distance, *word};
    cached->reach = MAX(cached->reach, (uint32_t)(distance + sizeof *word));
    return true;
}

__attribute__((noinline)) uint32_t backtrace_take(uint64_t *frames, uint32_t most, const void *base,
                                                  struct cached_walk *cached)
{
    struct registers registers;
    capture(&registers);
    uint64_t lowest = registers.values[stack_pointer_of(OWN_ARCHITECTURE)];
    struct walk walk = {readable_from(lowest), lowest, (uintptr_t)base, cached};
    cached->count = cached->reach = 0;
    cached->unloads = modules_unloads;
    for (uint32_t depth = 0;;) {
        uint64_t address = registers_rule_address(&registers);
        const struct site *site = known_site(address);
        if (!site)
            site = learn_site(address);
        if (depth || !range_has(own_code, address))
            frames[depth++] = (site ? site->frame : address) + 1;
        const struct rule *rule = site ? &site->rule : rule_for_frame_pointer(OWN_ARCHITECTURE);
        if (depth == most || unwind_step(&registers, rule, OWN_ARCHITECTURE, read_and_record,
                                         &walk) != UNWOUND_CALLER)
            return depth;
        if (cached->bound &&
            registers.values[stack_pointer_of(OWN_ARCHITECTURE)] > walk.base + cached->bound)
            return depth - (depth > 0);
    }
}
