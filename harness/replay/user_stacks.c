#include "replay/user_stacks.h"

#include "unwind/step.h"

enum {
    FRAMES_MAX = 4000,
    ABI_MASK = 3,
    ABI_64_BITS = 2,
    NONE = -1,
    PC = -2
};

#define X86_64_FULL_SET 0xff0fffU
#define X86_64_SOME_SET 0x1c0U /* the frame pointer, the stack pointer and the instruction's */

struct stack_copy {
    struct cursor bytes;
    uint64_t start;
};

enum architecture architecture_of(const char *name, const struct attr *attr)
{
    if (*name)
        return same_text(name, "x86_64")                                ? ARCHITECTURE_X86_64
               : same_text(name, "aarch64") || same_text(name, "arm64") ? ARCHITECTURE_AARCH64
                                                                        : ARCHITECTURE_OTHER;
    if (attr->user_regs >> ARM_PC & 1)
        return ARCHITECTURE_AARCH64;
    return attr->user_regs & ~(uint64_t)X86_64_FULL_SET ||
                   (attr->user_regs & X86_64_SOME_SET) != X86_64_SOME_SET
               ? ARCHITECTURE_OTHER
               : ARCHITECTURE_X86_64;
}

/* perf numbers the registers of x86 as the kernel's structure has them. */
static int dwarf_number(enum architecture architecture, unsigned bit)
{
    static const int8_t x86[] = {0,    3,    2,    1,    4, 5, 6,  7,  PC, NONE, NONE, NONE,
                                 NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
    if (architecture == ARCHITECTURE_X86_64)
        return bit < LENGTH(x86) ? x86[bit] : NONE;
    return bit < ARM_PC ? (int)bit : bit == ARM_PC ? PC : NONE;
}

static bool read_registers(struct cursor values, uint64_t set, enum architecture architecture,
                           struct registers *registers)
{
    *registers = (struct registers){0};
    for (; set; set &= set - 1) {
        uint64_t value = cursor_u64(&values);
        int number = dwarf_number(architecture, (unsigned)__builtin_ctzll(set));
        if (number == PC) {
            registers->pc = value;
        } else if (number != NONE) {
            registers->values[number] = value;
            registers->known |= (uint64_t)1 << number;
        }
    }
    return registers->pc && registers->known >> stack_pointer_of(architecture) & 1;
}

static inline bool read_copy(void *memory, uint64_t address, uint64_t *word)
{
    const struct stack_copy *copy = memory;
    struct cursor at = copy->bytes;
    cursor_take(&at, address - copy->start);
    *word = cursor_u64(&at);
    return !at.overrun;
}

/* An epilogue pops registers without saying so, and what lies below the stack is not copied. */
static void keep_popped(struct registers *now, const struct registers *before, uint64_t start)
{
    for (uint64_t set = now->in_memory; set; set &= set - 1) {
        int number = __builtin_ctzll(set);
        if (now->values[number] < start) {
            now->values[number] = before->values[number];
            now->in_memory &= ~((uint64_t)1 << number);
        }
    }
}

static const struct rule *rule_at(struct rule_cache *rules, const struct registers *registers,
                                  struct location location, struct rule *buffer)
{
    const struct dso *dso = location.dso;
    if (!dso || (dso->kind != DSO_FILE && dso->kind != DSO_VDSO))
        return rule_for_frame_pointer(rules->architecture);
    const struct rule *rule = rule_cache_find(rules, dso->index, location.offset);
    /* Nothing else returns into the vdso, but for calls within it, which have their rules. */
    if (rules->architecture == ARCHITECTURE_AARCH64 && dso->kind == DSO_VDSO &&
        registers->is_at_return && rule->kind != RULE_CALL) {
        rule_for_aarch64_signal(buffer);
        return buffer;
    }
    return rule;
}

enum stack_end user_stack_unwind(const struct user_state *user, const struct attr *attr,
                                 struct rule_cache *rules, const struct machine *machine,
                                 const struct thread *thread, struct located_frames *frames)
{
    enum architecture architecture = rules->architecture;
    struct registers registers;
    if (architecture == ARCHITECTURE_OTHER || (user->abi & ABI_MASK) != ABI_64_BITS ||
        !read_registers(user->registers, attr->user_regs, architecture, &registers))
        return STACK_NOT_UNWOUND;
    const struct registers first = registers;
    struct stack_copy copy = {user->stack, registers.values[stack_pointer_of(architecture)]};
    for (size_t depth = 0; depth < FRAMES_MAX; depth++) {
        uint64_t address = registers_rule_address(&registers);
        struct location location = machine_locate(machine, thread, CPUMODE_USER, address);
        if (depth && !(location.mapping && location.mapping->prot & MMAP_EXEC))
            return STACK_LOST;
        *array_push(HEAP_READER, &frames->list) = (struct located_frame){
            location, address, registers.is_at_return ? ADDRESS_CALL : ADDRESS_EXECUTING,
            CPUMODE_USER};
        struct rule buffer;
        const struct rule *rule = rule_at(rules, &registers, location, &buffer);
        frames->list.items[frames->list.count - 1].lacks_rule = rule->kind == RULE_GUESS;
        enum unwound result = unwind_step(&registers, rule, architecture, read_copy, &copy);
        if (result == UNWOUND_OUTERMOST)
            return STACK_WHOLE;
        if (result != UNWOUND_CALLER)
            return result == UNWOUND_LOST || rule->kind == RULE_GUESS ? STACK_LOST : STACK_TOO_DEEP;
        if (!depth)
            keep_popped(&registers, &first, copy.start);
    }
    return STACK_TOO_DEEP;
}

void user_stack_from_branches(struct cursor branches, const struct machine *machine,
                              const struct thread *thread, struct located_frames *frames)
{
    while (branches.left) {
        uint64_t from = cursor_u64(&branches);
        cursor_take(&branches, 2 * sizeof from);
        *array_push(HEAP_READER, &frames->list) = (struct located_frame){
            machine_locate(machine, thread, CPUMODE_USER, from), from, ADDRESS_CALL, CPUMODE_USER};
    }
}
