#include "replay/user_stacks.h"

#include "unwind/step.h"

enum {
    FRAMES_MAX = 4000,
    X86_CALL_ALIGNMENT = 16,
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

static bool has_code_in_a_file(struct location location)
{
    return location.dso && (location.dso->kind == DSO_FILE || location.dso->kind == DSO_VDSO);
}

static const struct rule *rule_at(struct rule_cache *rules, const struct registers *registers,
                                  struct location location, struct rule *buffer)
{
    if (!has_code_in_a_file(location))
        return rule_for_frame_pointer(rules->architecture);
    const struct rule *rule = rule_cache_find(rules, location.dso->index, location.offset);
    /* Nothing else returns into the vdso, but for calls within it, which have their rules. */
    if (rules->architecture == ARCHITECTURE_AARCH64 && location.dso->kind == DSO_VDSO &&
        registers->is_at_return && rule->kind != RULE_CALL) {
        rule_for_aarch64_signal(buffer);
        return buffer;
    }
    return rule;
}

struct unwinding {
    struct rule_cache *rules;
    const struct machine *machine;
    const struct thread *thread;
    struct stack_copy copy;
    struct registers registers;
};

/* Nowhere, unless the address is in the code of a file. */
static struct location locate_code(const struct unwinding *unwinding, uint64_t address)
{
    struct location location =
        machine_locate(unwinding->machine, unwinding->thread, CPUMODE_USER, address);
    return has_code_in_a_file(location) && location.mapping->prot & MMAP_EXEC
               ? location
               : (struct location){0};
}

static struct call_site call_saved_at(struct unwinding *unwinding, uint64_t slot)
{
    uint64_t word;
    struct location location = read_copy(&unwinding->copy, slot, &word)
                                   ? locate_code(unwinding, word)
                                   : (struct location){0};
    return location.dso
               ? rule_cache_find_call(unwinding->rules, location.dso->index, location.offset)
               : (struct call_site){CALLS_NOTHING};
}

static int find_return_on_x86(struct unwinding *unwinding, struct location location)
{
    const uint64_t *values = unwinding->registers.values;
    uint64_t frame_slot = values[X86_FRAME_POINTER] + sizeof(uint64_t);
    struct leaf leaf = {location.dso->index, location.offset,
                        .of_frame = call_saved_at(unwinding, frame_slot)};
    for (unsigned word = 0; word < LEAF_WORDS; word++) {
        uint64_t slot = values[X86_STACK_POINTER] + word * sizeof(uint64_t);
        if (slot == frame_slot)
            break;
        if (slot % X86_CALL_ALIGNMENT) /* as it is after a call has pushed one word */
            leaf.on_stack[word] = call_saved_at(unwinding, slot);
    }
    return leaf_find_return(&leaf);
}

/* Once a function has made a call, the link register points into itself, where there is no rule. */
static int find_return_on_arm(struct unwinding *unwinding)
{
    const uint64_t *values = unwinding->registers.values;
    uint64_t saved, link = values[ARM_LINK] & ARM_ADDRESS_MASK;
    if (read_copy(&unwinding->copy, values[ARM_FRAME_POINTER] + sizeof saved, &saved) &&
        (saved & ARM_ADDRESS_MASK) == link)
        return LEAF_BY_FRAME_POINTER;
    struct location caller = locate_code(unwinding, link - 1);
    return caller.dso &&
                   rule_cache_find(unwinding->rules, caller.dso->index, caller.offset)->kind !=
                       RULE_GUESS
               ? 0
               : LEAF_BY_FRAME_POINTER;
}

/* For interrupted code that has no rule of its own. NULL if its caller cannot be found. */
static __attribute__((noinline)) const struct rule *
rule_for_leaf(struct unwinding *unwinding, struct location location, struct rule *buffer)
{
    enum architecture architecture = unwinding->rules->architecture;
    int word = architecture == ARCHITECTURE_X86_64 ? find_return_on_x86(unwinding, location)
                                                   : find_return_on_arm(unwinding);
    if (word < 0)
        return word == LEAF_LOST ? NULL : rule_for_frame_pointer(architecture);
    rule_for_fixed_frame(buffer, architecture, word * (int32_t)sizeof(uint64_t));
    return buffer;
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
    if (registers.pc >= CONTEXT_FIRST)
        return STACK_DAMAGED;
    const struct registers first = registers;
    struct stack_copy copy = {user->stack, registers.values[stack_pointer_of(architecture)]};
    for (size_t depth = 0; depth < FRAMES_MAX; depth++) {
        uint64_t address = registers_rule_address(&registers);
        struct location location = machine_locate(machine, thread, CPUMODE_USER, address);
        if (depth && !(location.mapping && location.mapping->prot & MMAP_EXEC))
            return STACK_LOST;
        struct located_frame *frame = array_push(HEAP_READER, &frames->list);
        *frame = (struct located_frame){location, address,
                                        registers.is_at_return ? ADDRESS_CALL : ADDRESS_EXECUTING,
                                        CPUMODE_USER};
        struct rule buffer;
        const struct rule *rule = rule_at(rules, &registers, location, &buffer);
        if (rule->kind == RULE_GUESS) {
            frame->lacks_rule = true;
            if (!depth && has_code_in_a_file(location))
                rule = rule_for_leaf(&(struct unwinding){rules, machine, thread, copy, first},
                                     location, &buffer);
            if (!rule)
                return STACK_LOST;
        }
        enum unwound result = unwind_step(&registers, rule, architecture, read_copy, &copy);
        if (result == UNWOUND_OUTERMOST)
            return STACK_WHOLE;
        if (result != UNWOUND_CALLER)
            return result == UNWOUND_LOST || frame->lacks_rule ? STACK_LOST : STACK_TOO_DEEP;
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
