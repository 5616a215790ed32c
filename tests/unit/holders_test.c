#include "base/random.h"
#include "heap/milestones.h"
#include "holders/block_shares.h"
#include "holders/peaks.h"
#include "unit.h"

enum {
    PAGE = 4096,
    PAGES = 64,
    STACKS = 4
};

struct truth {
    uint64_t asked[STACKS], overhead[STACKS], blocks[STACKS];
};

/* A row as glibc lays it out, with gaps where blocks were freed. */
static size_t lay_out(struct random *random, struct live_block *blocks, struct truth *truth)
{
    size_t count = 0;
    for (uint64_t at = PAGE + 16;;) {
        uint64_t size = random_below(random, random_below(random, 4) ? 200 : 3 * PAGE);
        uint64_t chunk = MAX(round_up(size + 8, 16), 32);
        uint32_t stack = (uint32_t)random_below(random, STACKS);
        if (at + chunk > (uint64_t)PAGES * PAGE)
            return count;
        if (random_below(random, 3)) {
            blocks[count++] = (struct live_block){at, size, chunk - 8, stack};
            truth->asked[stack] += size;
            truth->overhead[stack] += chunk - size;
            truth->blocks[stack]++;
        }
        at += chunk;
    }
}

static void every_byte_goes_to_one_holder(void **state)
{
    (void)state;
    static struct live_block blocks[PAGES * PAGE / 32];
    struct random random = {1};
    for (unsigned round = 0; round < 200; round++) {
        struct truth truth = {0};
        struct block_shares shares = {heap_layout_of(&glibc_allocator), PAGE};
        size_t count = lay_out(&random, blocks, &truth);
        for (uint64_t address = 0; address < (uint64_t)PAGES * PAGE; address += PAGE) {
            struct shared_page page = {address, 1, blocks};
            for (const struct live_block *block = blocks; block < blocks + count; block++) {
                page.blocks += block->address + block->usable_size <= address;
                page.count += block->address + block->usable_size > address &&
                              block->address - 8 < address + PAGE;
            }
            block_shares_add(&shares, &page);
        }
        block_shares_end_region(&shares, true);
        double total = shares.unkept.bytes;
        for (size_t i = 0; i < shares.stacks.count; i++) {
            const struct stack_share *share = &shares.stacks.items[i];
            assert_int_equal(share->blocks.bytes, truth.asked[i]);
            assert_int_equal(share->blocks.blocks, truth.blocks[i]);
            assert_int_equal(share->overhead.bytes, truth.overhead[i]);
            total += share->blocks.bytes + share->overhead.bytes + share->free.bytes;
        }
        assert_int_equal(total, PAGES * PAGE);
        block_shares_free(&shares);
    }
}

/* Returns how many censuses a steady climb to `top` takes. */
static unsigned climb(struct peaks *peaks, uint64_t top)
{
    unsigned taken = 0;
    for (uint64_t bytes = top / 1000; bytes <= top; bytes += top / 1000) {
        struct level level = {bytes, bytes};
        if (peaks_is_due(peaks, level)) {
            peaks_note_kept(peaks, level, bytes / 100);
            taken++;
        }
        peaks_note_passed(peaks, level);
    }
    return taken;
}

static void a_known_peak_takes_few_censuses(void **state)
{
    (void)state;
    struct peaks peaks = {1000 * MIB};
    assert_in_range(climb(&peaks, 1000 * MIB), 2, 6);
    assert_in_range(peaks.kept.footprint_bytes, 995 * MIB, 1000 * MIB);
}

static void an_unknown_peak_is_still_approached(void **state)
{
    (void)state;
    struct peaks peaks = {0};
    climb(&peaks, 1000 * MIB);
    assert_in_range(peaks.kept.footprint_bytes, 969 * MIB, 1000 * MIB);
}

static void tidying_up_does_not_replace_the_peak(void **state)
{
    (void)state;
    struct peaks peaks = {0};
    climb(&peaks, 1000 * MIB);
    assert_false(peaks_is_better(&peaks, (struct level){1005 * MIB, MIB}));
    assert_true(peaks_is_due(&peaks, (struct level){1100 * MIB, MIB}));
}

static void growth_counts_from_near_halfway_and_never_from_start_up(void **state)
{
    (void)state;
    struct random random = {2};
    for (unsigned round = 0; round < 200; round++) {
        struct milestones milestones = {0};
        uint64_t ready = random_below(&random, 3000),
                 end = ready + 20 + random_below(&random, 3000);
        double load = (double)ready / 100;
        for (uint64_t tick = 1; tick < end; tick++)
            if (milestones_is_due(&milestones, (double)tick / 100, tick < ready ? 0 : load))
                milestones_add(&milestones, (double)tick / 100);
        size_t slot = milestones_halfway(&milestones, load, (double)end / 100);
        assert_in_range(slot, 0, MILESTONES - 1);
        assert_in_range(milestones.seconds[slot] * 100 + 0.5, MAX(ready, (ready + end) * 2 / 5),
                        MIN(end - 1, (ready + end) * 3 / 5));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_goes_to_one_holder),
        cmocka_unit_test(a_known_peak_takes_few_censuses),
        cmocka_unit_test(an_unknown_peak_is_still_approached),
        cmocka_unit_test(tidying_up_does_not_replace_the_peak),
        cmocka_unit_test(growth_counts_from_near_halfway_and_never_from_start_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
