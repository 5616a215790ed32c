#include "process/tree.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"

/* Reading PSS walks every page table, and holds up the process meanwhile. */
#define PROPORTIONAL_SHARE 0.04
#define PROPORTIONAL_ALLOWANCE 0.01
#define PROPORTIONAL_PERIOD 0.02

void usage_free(struct usage *usage)
{
    table_free(&usage->programs);
}

struct tree tree_new(struct usage *usage)
{
    *usage = (struct usage){.programs = TABLE_OF(HEAP_ANALYSIS, struct program_use, processes)};
    return (struct tree){usage, TABLE_OF(HEAP_ANALYSIS, struct member, live_thread), .started = 0};
}

void tree_free(struct tree *tree)
{
    table_free(&tree->members);
}

uint64_t tree_elapsed_ms(const struct tree *tree)
{
    return (uint64_t)((clock_seconds() - tree->started) * 1000);
}

struct member *tree_find(const struct tree *tree, pid_t pid)
{
    return table_find(&tree->members, &pid);
}

struct program_use *tree_program(const struct tree *tree, const struct member *member)
{
    return table_at(&tree->usage->programs, member->program);
}

static void assign_program(struct tree *tree, struct member *member, const char *name)
{
    struct program_use key = {0};
    struct table *programs = &tree->usage->programs;
    text_format(key.name, sizeof key.name, "%s", *name ? name : "(unreadable)");
    member->program = table_position(programs, table_put(programs, &key));
    tree_program(tree, member)->processes++;
}

struct member *tree_add(struct tree *tree, pid_t pid, const struct member *parent)
{
    struct member fresh = {pid,
                           pid,
                           parent ? parent->pid : 0,
                           .threads = 1,
                           .serial = tree->usage->processes++,
                           .obstacle = parent ? parent->obstacle : NULL};
    assign_program(tree, &fresh, parent ? tree_program(tree, parent)->name : "");
    struct member *member = table_put(&tree->members, &pid);
    *member = fresh;
    return member;
}

static double cpu_seconds_of(pid_t process)
{
    clockid_t clock;
    return clock_getcpuclockid(process, &clock) == 0 ? seconds_on(clock) : 0;
}

static void charge_cpu(struct tree *tree, struct member *member)
{
    double used = MAX(cpu_seconds_of(member->pid) - member->earlier_cpu_seconds, 0);
    member->earlier_cpu_seconds += used;
    tree_program(tree, member)->cpu_seconds += used;
    tree->usage->cpu_seconds += used;
}

double tree_cpu_seconds(const struct tree *tree)
{
    double total = 0;
    tree_for_each(member, tree)
        total += cpu_seconds_of(member->pid);
    return total;
}

void tree_remove(struct tree *tree, struct member *member)
{
    charge_cpu(tree, member);
    table_remove(&tree->members, member);
}

void tree_exec(struct tree *tree, struct member *member, const char *path)
{
    /* A child that forks only to exec is not one more process of its parent's program. */
    if (member->began_with_exec)
        charge_cpu(tree, member);
    else
        tree_program(tree, member)->processes--;
    *member = (struct member){member->pid,
                              member->pid,
                              .threads = 1,
                              .serial = member->serial,
                              .earlier_cpu_seconds = member->earlier_cpu_seconds,
                              .began_with_exec = true};
    assign_program(tree, member, base_name(path));
}

void tree_raise_peak(struct tree *tree, struct member *member, uint64_t bytes)
{
    struct program_use *program = tree_program(tree, member);
    struct usage *usage = tree->usage;
    program->peak_rss_bytes = MAX(program->peak_rss_bytes, bytes);
    usage->peak_rss_bytes = MAX(usage->peak_rss_bytes, bytes);
    usage->peak_tree_rss_bytes = MAX(usage->peak_tree_rss_bytes, bytes);
}

void tree_sample_member(struct tree *tree, struct member *member)
{
    struct usage *usage = tree->usage;
    struct resident now = {0};
    bool is_known = !member->shares_parents_memory && proc_resident(member->live_thread, &now);
    member->resident_bytes = now.anonymous_bytes + now.file_bytes;
    if (!is_known)
        return;
    tree_raise_peak(tree, member, now.peak_bytes);
    member->peak_private_bytes =
        MAX(member->peak_private_bytes, now.peak_bytes - MIN(now.peak_bytes, now.file_bytes));
    usage->peak_anonymous_bytes = MAX(usage->peak_anonymous_bytes, now.anonymous_bytes);
    usage->peak_file_bytes = MAX(usage->peak_file_bytes, now.file_bytes);
    timeline_add(&usage->rss, tree_elapsed_ms(tree), member->resident_bytes);
}

static uint64_t resident_in_all(const struct tree *tree)
{
    uint64_t total = 0;
    tree_for_each(member, tree)
        total += member->resident_bytes;
    return total;
}

void tree_sample(struct tree *tree)
{
    tree_for_each(member, tree)
        tree_sample_member(tree, member);
    tree->usage->peak_tree_rss_bytes = MAX(tree->usage->peak_tree_rss_bytes, resident_in_all(tree));
}

struct by_age {
    uint64_t serial;
    pid_t thread;
};

/* Parents first: a child that execs during the pass then makes the sum low, not high. */
static struct proportional add_up_proportional(struct tree *tree)
{
    ARRAY(struct by_age) order = {0};
    tree_for_each(member, tree) {
        if (!member->shares_parents_memory)
            *array_push(HEAP_ANALYSIS, &order) =
                (struct by_age){member->serial, member->live_thread};
    }
    sort_by_key(order.items, order.count, sizeof *order.items, NULL);
    struct proportional sum = {0}, one, *peak = &tree->usage->peak_tree;
    array_for_each(const struct by_age, next, &order) {
        proc_proportional(next->thread, &one);
        sum.bytes += one.bytes;
        sum.anonymous_bytes += one.anonymous_bytes;
    }
    array_free(HEAP_ANALYSIS, &order);
    if (sum.bytes > peak->bytes)
        *peak = sum;
    return sum;
}

void tree_sample_proportional(struct tree *tree)
{
    double now = clock_seconds();
    uint64_t resident = resident_in_all(tree), before = tree->proportional_rss_bytes;
    /* RSS stays the same when a shared page is copied, so time alone also makes it due. */
    bool is_due =
        resident > before + before / 50 || now >= tree->proportional_at + PROPORTIONAL_PERIOD;
    /* Spent allowance does not pile up for a burst later. */
    double owed = tree->proportional_cost - (now - tree->proportional_at) * PROPORTIONAL_SHARE;
    if (!is_due || owed > PROPORTIONAL_ALLOWANCE || resident <= tree->usage->peak_tree.bytes)
        return;
    add_up_proportional(tree);
    tree->proportional_rss_bytes = resident;
    tree->proportional_at = clock_seconds();
    tree->proportional_cost = MAX(owed, -PROPORTIONAL_ALLOWANCE) + tree->proportional_at - now;
}

void tree_sample_final(struct tree *tree)
{
    struct usage *usage = tree->usage;
    tree_sample(tree);
    tree_for_each(member, tree)
        usage->final_rss_bytes = MAX(usage->final_rss_bytes, member->resident_bytes);
    usage->final_tree = add_up_proportional(tree);
}
