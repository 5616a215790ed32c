/*
 * How to get from one frame's registers to its caller's. A rule holds for one address of one
 * binary, in whichever process that is loaded. Nothing here allocates, locks or knows of files, so
 * the probe can use it inside a measured program.
 */
#pragma once

#include "base/util.h"

enum architecture {
    ARCHITECTURE_OTHER,
    ARCHITECTURE_X86_64,
    ARCHITECTURE_AARCH64
};

/* Registers go by their DWARF numbers. */
enum {
    X86_FRAME_POINTER = 6,
    X86_STACK_POINTER = 7,
    X86_RETURN = 16,
    ARM_FRAME_POINTER = 29,
    ARM_LINK = 30,
    ARM_STACK_POINTER = 31,
    ARM_PC = 32,
    REGISTERS = 33,
    BASE_CFA = REGISTERS /* the stack pointer at the call */
};

#define ARM_ADDRESS_MASK (((uint64_t)1 << 48) - 1) /* the rest may be a signature */

static inline unsigned frame_pointer_of(enum architecture architecture)
{
    return architecture == ARCHITECTURE_X86_64 ? X86_FRAME_POINTER : ARM_FRAME_POINTER;
}

static inline unsigned stack_pointer_of(enum architecture architecture)
{
    return architecture == ARCHITECTURE_X86_64 ? X86_STACK_POINTER : ARM_STACK_POINTER;
}

/* A register or the CFA plus an offset; or the word that lies there. */
struct term {
    uint8_t base;
    bool is_loaded;
    uint8_t target; /* the register that it restores */
    int32_t offset;
};

enum rule_kind {
    RULE_NONE, /* the binary has none for this address, or it is too involved */
    RULE_CALL,
    RULE_SIGNAL,    /* the caller was interrupted, and may be on another stack */
    RULE_OUTERMOST, /* there is no caller */
    RULE_GUESS,     /* that the function keeps a frame pointer */
};

struct rule {
    uint8_t kind; /* enum rule_kind */
    uint8_t saved_count;
    int32_t cfa_addend; /* after any load */
    struct term cfa, return_address;
    struct term saved[REGISTERS]; /* other registers stay as they are */
};

static inline size_t rule_size(const struct rule *rule)
{
    return offsetof(struct rule, saved) + rule->saved_count * sizeof *rule->saved;
}

/* One step of a DWARF expression. */
struct operation_code {
    uint8_t code;
    uint64_t number, second_number;
};

/*
 * Reduces an expression to a term and an addend. `address` is the rule's own, which PLT stubs
 * compute with. False if the expression takes more than that.
 */
bool term_from_expression(const struct operation_code *operations, size_t count, uint64_t address,
                          struct term *term, int32_t *addend);

/* For code without call-frame information. */
const struct rule *rule_for_frame_pointer(enum architecture architecture);

/* For code that has lowered the stack pointer by `size`, and left its return address in place. */
void rule_for_fixed_frame(struct rule *rule, enum architecture architecture, int32_t size);

/* The kernel's return from a signal on aarch64, which has none either. */
void rule_for_aarch64_signal(struct rule *rule);
