#include "unwind/rule.h"

#include <dwarf.h>

enum {
    STACK_MAX = 8,
    CONSTANT = UINT8_MAX,
    /* siginfo, the head of ucontext, and the fault address come before x0. */
    ARM_SIGNAL_REGISTERS_AT = 128 + 176 + 8
};

/* A term with its addend. A constant is all addend. */
struct value {
    struct term term;
    int64_t addend;
};

static struct value constant(uint64_t number)
{
    return (struct value){{CONSTANT}, (int64_t)number};
}

static bool combine(uint8_t code, struct value *left, struct value right)
{
    uint64_t a = (uint64_t)left->addend, b = (uint64_t)right.addend;
    bool is_sum = code == DW_OP_plus || code == DW_OP_minus;
    if (right.term.base != CONSTANT || (!is_sum && left->term.base != CONSTANT))
        return false;
    left->addend = (int64_t)(code == DW_OP_plus    ? a + b
                             : code == DW_OP_minus ? a - b
                             : code == DW_OP_and   ? a & b
                             : code == DW_OP_shl   ? a << b % 64
                                                   : left->addend >= right.addend);
    return is_sum || code == DW_OP_and || code == DW_OP_shl || code == DW_OP_ge;
}

static bool load(struct value *value)
{
    if (value->term.is_loaded || value->term.base == CONSTANT ||
        value->addend != (int32_t)value->addend)
        return false;
    *value = (struct value){{value->term.base, true, .offset = (int32_t)value->addend}};
    return true;
}

/* False if the operation pushes nothing of its own. */
static bool operand_of(struct operation_code operation, uint64_t address, struct value *value)
{
    uint8_t code = operation.code;
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
        *value = (struct value){{(uint8_t)(code - DW_OP_breg0)}, (int64_t)operation.number};
    else if (code == DW_OP_bregx && operation.number < REGISTERS)
        *value = (struct value){{(uint8_t)operation.number}, (int64_t)operation.second_number};
    else if (code == DW_OP_call_frame_cfa)
        *value = (struct value){{BASE_CFA}};
    else if (code >= DW_OP_lit0 && code <= DW_OP_lit31)
        *value = constant(code - DW_OP_lit0);
    else if (code >= DW_OP_const1u && code <= DW_OP_consts)
        *value = constant(operation.number);
    else
        return false;
    /* Only x86-64 has such expressions, and there this register is the instruction pointer. */
    if (code == DW_OP_breg0 + X86_RETURN)
        *value = constant(address + operation.number);
    return true;
}

bool term_from_expression(const struct operation_code *operations, size_t count, uint64_t address,
                          struct term *term, int32_t *addend)
{
    struct value stack[STACK_MAX];
    size_t depth = 0;
    for (const struct operation_code *at = operations; at < operations + count; at++) {
        bool is_known = depth < STACK_MAX;
        if (is_known && operand_of(*at, address, &stack[depth]))
            depth++;
        else if (depth && at->code == DW_OP_deref)
            is_known = load(&stack[depth - 1]);
        else if (depth && at->code == DW_OP_plus_uconst)
            is_known = combine(DW_OP_plus, &stack[depth - 1], constant(at->number));
        else if ((is_known = depth-- >= 2))
            is_known = combine(at->code, &stack[depth - 1], stack[depth]);
        if (!is_known)
            return false;
    }
    struct value result = depth ? stack[depth - 1] : constant(0);
    *term = result.term;
    *addend = term->is_loaded ? (int32_t)result.addend : 0;
    if (!term->is_loaded)
        term->offset = (int32_t)result.addend;
    return term->base != CONSTANT && result.addend == (int32_t)result.addend;
}

const struct rule *rule_for_frame_pointer(enum architecture architecture)
{
#define THROUGH(pointer)                                                           \
    {                                                                              \
        RULE_GUESS, 1, 0, {pointer, .offset = 16}, {BASE_CFA, true, .offset = -8}, \
        {                                                                          \
            {                                                                      \
                BASE_CFA, true, pointer, -16                                       \
            }                                                                      \
        }                                                                          \
    }
    static const struct rule x86 = THROUGH(X86_FRAME_POINTER), arm = THROUGH(ARM_FRAME_POINTER);
#undef THROUGH
    return architecture == ARCHITECTURE_X86_64 ? &x86 : &arm;
}

void rule_for_fixed_frame(struct rule *rule, enum architecture architecture, int32_t size)
{
    bool is_x86 = architecture == ARCHITECTURE_X86_64;
    *rule = (struct rule){
        RULE_CALL,
        .cfa = {(uint8_t)stack_pointer_of(architecture), .offset = size + (is_x86 ? 8 : 0)},
        .return_address =
            is_x86 ? (struct term){BASE_CFA, true, .offset = -8} : (struct term){ARM_LINK}};
}

void rule_for_aarch64_signal(struct rule *rule)
{
    *rule = (struct rule){RULE_SIGNAL, .saved_count = ARM_STACK_POINTER};
    for (unsigned number = 0; number < REGISTERS; number++)
        rule->saved[number] = (struct term){ARM_STACK_POINTER, true, (uint8_t)number,
                                            ARM_SIGNAL_REGISTERS_AT + 8 * (int32_t)number};
    rule->cfa = rule->saved[ARM_STACK_POINTER];
    rule->return_address = rule->saved[ARM_PC];
}
