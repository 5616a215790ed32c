/* One step up a stack: registers and a way to read memory in, the caller's registers out. */
#pragma once

#include "unwind/rule.h"

struct registers {
    uint64_t values[REGISTERS + 1]; /* the last is the CFA of the step at hand */
    uint64_t known;                 /* a bit for each */
    uint64_t in_memory;             /* a bit for each whose value is only where it was saved */
    uint64_t pc;
    bool is_at_return; /* so `pc` lies just past a call */
};

/* False if there is no such word to read. */
typedef bool word_reader(void *memory, uint64_t address, uint64_t *word);

enum unwound {
    UNWOUND_CALLER,
    UNWOUND_OUTERMOST,
    UNWOUND_NO_MEMORY, /* a copy of the stack ends too soon */
    UNWOUND_LOST,
};

/* The address whose rule holds for the frame. */
static inline uint64_t registers_rule_address(const struct registers *registers)
{
    return registers->pc - registers->is_at_return;
}

/* Few saved registers are ever needed, so each is read only then. */
static ALWAYS_INLINE enum unwound evaluate(const struct registers *registers, struct term term,
                                           word_reader *read, void *memory, uint64_t *value)
{
    uint64_t base = registers->values[term.base];
    if (!(registers->known >> term.base & 1))
        return UNWOUND_LOST;
    if (registers->in_memory >> term.base & 1 && !read(memory, base, &base))
        return UNWOUND_NO_MEMORY;
    *value = base + (uint64_t)(int64_t)term.offset;
    return !term.is_loaded || read(memory, *value, value) ? UNWOUND_CALLER : UNWOUND_NO_MEMORY;
}

static ALWAYS_INLINE void restore_saved(struct registers *registers, const struct rule *rule,
                                        word_reader *read, void *memory)
{
    /* Terms name the callee's registers, so those that need any come first, and all at once. */
    uint64_t values[REGISTERS], lost = 0;
    size_t others = 0;
    for (; others < rule->saved_count && rule->saved[others].base != BASE_CFA; others++) {
        struct term place = {rule->saved[others].base, .offset = rule->saved[others].offset};
        values[others] = 0;
        if (evaluate(registers, place, read, memory, &values[others]) != UNWOUND_CALLER)
            lost |= (uint64_t)1 << rule->saved[others].target;
    }
    uint64_t cfa = registers->values[BASE_CFA], restored = 0, loaded = 0;
    for (size_t i = 0; i < rule->saved_count; i++) {
        struct term term = rule->saved[i];
        registers->values[term.target] =
            i < others ? values[i] : cfa + (uint64_t)(int64_t)term.offset;
        restored |= (uint64_t)1 << term.target;
        loaded |= (uint64_t)term.is_loaded << term.target;
    }
    registers->known = (registers->known | restored) & ~lost;
    registers->in_memory = (registers->in_memory & ~restored) | loaded;
}

/* Inline, so that `read` is too. The rule must not be RULE_NONE. */
static ALWAYS_INLINE enum unwound unwind_step(struct registers *registers, const struct rule *rule,
                                              enum architecture architecture, word_reader *read,
                                              void *memory)
{
    const unsigned stack_pointer = stack_pointer_of(architecture);
    if (rule->kind == RULE_OUTERMOST)
        return UNWOUND_OUTERMOST;
    uint64_t cfa, pc;
    enum unwound result = evaluate(registers, rule->cfa, read, memory, &cfa);
    if (result != UNWOUND_CALLER)
        return result;
    cfa += (uint64_t)(int64_t)rule->cfa_addend;
    if (rule->kind == RULE_GUESS && cfa == (uint64_t)rule->cfa.offset)
        return UNWOUND_OUTERMOST; /* start-up code clears the frame pointer */

    /* Only a frame that has called nothing can have no size. That also ends every loop. */
    uint64_t least = rule->kind == RULE_GUESS ? 2 * sizeof cfa : registers->is_at_return;
    uint64_t below = registers->values[stack_pointer];
    if (rule->kind != RULE_SIGNAL && (cfa < below || cfa - below < least || cfa % sizeof cfa))
        return UNWOUND_LOST;
    registers->values[BASE_CFA] = cfa;
    registers->known |= (uint64_t)1 << BASE_CFA;
    if ((result = evaluate(registers, rule->return_address, read, memory, &pc)) != UNWOUND_CALLER)
        return result;

    restore_saved(registers, rule, read, memory);
    registers->values[stack_pointer] = cfa;
    registers->is_at_return = rule->kind != RULE_SIGNAL;
    if (architecture == ARCHITECTURE_AARCH64) {
        pc &= ARM_ADDRESS_MASK;
        if (registers->is_at_return)
            registers->known &= ~((uint64_t)1 << ARM_LINK);
    }
    registers->pc = pc;
    return pc ? UNWOUND_CALLER : UNWOUND_OUTERMOST;
}

/* Adds what restores a register, keeping the order that restore_saved needs. */
static inline void rule_add_saved(struct rule *rule, struct term term)
{
    size_t at = rule->saved_count++;
    for (; term.base != BASE_CFA && at && rule->saved[at - 1].base == BASE_CFA; at--)
        rule->saved[at] = rule->saved[at - 1];
    rule->saved[at] = term;
}
