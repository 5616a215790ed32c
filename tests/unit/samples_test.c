#include "runtimes/samples.h"
#include "unit.h"

static void new_objects_are_judged_by_their_stack_or_else_its_nearest_kin(void **state)
{
    (void)state;
    static const struct {
        uint64_t frames[3];
        struct sampled sampled;
        uint64_t live_bytes;
    } stacks[] = {{{1, 10}, {.settled = {300}, .fresh = {100}}, 400},
                  {{1, 11}, {.fresh = {100}, .dead_bytes = 100}, 0},
                  {{1, 11, 20}, {.fresh = {100}}, 0},
                  {{1, 12}, {.fresh = {100}}, 75},
                  {{2, 10}, {.settled = {100}, .fresh = {100}, .dead_bytes = 300}, 125},
                  {{3, 10}, {.settled = {1e-9}, .fresh = {100}}, 0}};
    struct owners owners = owners_new();
    struct samples samples = {0};
    struct object_heap heap = {0};
    for (size_t i = 0; i < LENGTH(stacks); i++)
        *array_push(HEAP_ANALYSIS, &samples.stacks) = (struct stack_samples){
            owners_add(&owners, NULL, stacks[i].frames, 3), stacks[i].sampled};
    samples_move(&samples, &owners, &heap);
    assert_int_equal(heap.objects.count, LENGTH(stacks));
    for (size_t i = 0; i < LENGTH(stacks); i++)
        assert_int_equal((uint64_t)heap.objects.items[i].bytes, stacks[i].live_bytes);
    assert_int_equal((uint64_t)heap.garbage_bytes, 300);
    assert_int_equal((uint64_t)heap.objects.items[LENGTH(stacks) - 1].unjudged_bytes, 100);
    array_free(HEAP_ANALYSIS, &heap.objects);
    owners_free(&owners);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_objects_are_judged_by_their_stack_or_else_its_nearest_kin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
