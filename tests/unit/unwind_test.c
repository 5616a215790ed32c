#include "unit.h"
#include "unwind/leaf.h"
#include "unwind/step.h"

enum {
    STACK = 0x7000,
    CALLER = 0x1234
};

/* Every word of this memory is the same return address. */
static bool read_word(void *memory, uint64_t address, uint64_t *word)
{
    (void)memory, (void)address;
    *word = CALLER;
    return true;
}

static struct registers on_stack(enum architecture architecture, bool is_at_return)
{
    struct registers registers = {.known = UINT64_MAX, .pc = 1, .is_at_return = is_at_return};
    registers.values[stack_pointer_of(architecture)] = STACK;
    registers.values[ARM_LINK] = CALLER;
    return registers;
}

static enum unwound step(enum rule_kind kind, int32_t size, bool is_at_return)
{
    struct registers registers = on_stack(ARCHITECTURE_X86_64, is_at_return);
    struct rule rule = {(uint8_t)kind, .cfa = {X86_STACK_POINTER, .offset = size},
                        .return_address = {BASE_CFA, true, .offset = -8}};
    return unwind_step(&registers, &rule, ARCHITECTURE_X86_64, read_word, NULL);
}

static void a_caller_lies_higher_on_the_stack(void **state)
{
    (void)state;
    assert_int_equal(step(RULE_CALL, 8, true), UNWOUND_CALLER);
    assert_int_equal(step(RULE_CALL, 0, false), UNWOUND_CALLER);
    assert_int_equal(step(RULE_CALL, 0, true), UNWOUND_LOST);
    assert_int_equal(step(RULE_CALL, -8, false), UNWOUND_LOST);
    assert_int_equal(step(RULE_CALL, 12, true), UNWOUND_LOST);
    assert_int_equal(step(RULE_GUESS, 16, false), UNWOUND_CALLER);
    assert_int_equal(step(RULE_GUESS, 8, false), UNWOUND_LOST);
    assert_int_equal(step(RULE_SIGNAL, -4092, true), UNWOUND_CALLER);
}

/* After a signal the address is that of an instruction yet to run, and its own rule holds. */
static void only_a_call_leaves_a_return_address(void **state)
{
    (void)state;
    for (enum architecture machine = ARCHITECTURE_X86_64; machine <= ARCHITECTURE_AARCH64;
         machine++) {
        for (enum rule_kind kind = RULE_CALL; kind <= RULE_SIGNAL; kind++) {
            struct registers registers = on_stack(machine, kind == RULE_SIGNAL);
            struct rule rule;
            rule_for_fixed_frame(&rule, machine, 32);
            rule.kind = (uint8_t)kind;
            assert_int_equal(unwind_step(&registers, &rule, machine, read_word, NULL),
                             UNWOUND_CALLER);
            assert_int_equal(registers_rule_address(&registers), CALLER - (kind == RULE_CALL));
            assert_int_equal(registers.values[stack_pointer_of(machine)],
                             STACK + (machine == ARCHITECTURE_X86_64 ? 40 : 32));
            assert_int_equal(registers.known >> ARM_LINK & 1,
                             machine == ARCHITECTURE_X86_64 || kind == RULE_SIGNAL);
        }
    }
}

static void a_saved_register_is_read_when_it_is_needed(void **state)
{
    (void)state;
    struct registers registers = on_stack(ARCHITECTURE_X86_64, false);
    registers.values[X86_FRAME_POINTER] = STACK + 64;
    assert_int_equal(unwind_step(&registers, rule_for_frame_pointer(ARCHITECTURE_X86_64),
                                 ARCHITECTURE_X86_64, read_word, NULL),
                     UNWOUND_CALLER);
    uint64_t value = 0;
    assert_int_equal(
        evaluate(&registers, (struct term){X86_FRAME_POINTER}, read_word, NULL, &value),
        UNWOUND_CALLER);
    assert_int_equal(value, CALLER);
    assert_int_equal(registers.values[X86_FRAME_POINTER], STACK + 64);
}

static void a_leaf_returns_to_the_call_that_fits_it_best(void **state)
{
    (void)state;
    const struct call_site none = {CALLS_NOTHING}, unknown = {CALLS_UNKNOWN},
                           other = {CALLS_WITH_RULE, .target = 90},
                           own = {CALLS_WITHOUT_RULE, .target = 80},
                           earlier = {CALLS_WITHOUT_RULE, .target = 40},
                           later = {CALLS_WITHOUT_RULE, .target = 120},
                           framed = {CALLS_WITHOUT_RULE, .target = 80, .frame_set_at = 84},
                           entering = {CALLS_WITHOUT_RULE, .target = 99, .frame_set_at = 103};
    const struct {
        struct call_site top, deeper, of_frame;
        int expected;
    } cases[] = {
        {own, none, other, 0},
        {own, none, earlier, 0},
        {unknown, none, unknown, 0},
        {other, none, other, 0},
        {earlier, none, own, LEAF_BY_FRAME_POINTER},
        {other, none, unknown, LEAF_BY_FRAME_POINTER},
        {none, own, unknown, 2},
        {none, entering, earlier, 2},
        {none, unknown, other, 2},
        {none, unknown, none, 2},
        {none, unknown, unknown, LEAF_BY_FRAME_POINTER},
        {none, framed, unknown, LEAF_BY_FRAME_POINTER},
        {none, later, none, LEAF_BY_FRAME_POINTER},
        {none, other, other, LEAF_LOST},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct leaf leaf = {.offset = 100,
                            .on_stack = {cases[i].top, none, cases[i].deeper},
                            .of_frame = cases[i].of_frame};
        assert_int_equal(leaf_find_return(&leaf), cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_caller_lies_higher_on_the_stack),
        cmocka_unit_test(only_a_call_leaves_a_return_address),
        cmocka_unit_test(a_saved_register_is_read_when_it_is_needed),
        cmocka_unit_test(a_leaf_returns_to_the_call_that_fits_it_best),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
