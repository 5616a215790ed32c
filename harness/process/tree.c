#include "process/tree.h"

#include "base/clock.h"
#include "base/text.h"
#include "process/traps.h"

void usage_free(struct usage *usage)
{
    table_free(&usage->programs);
}

struct tree tree_new(struct usage *usage)
{
    *usage = (struct usage){.programs = TABLE_OF(HEAP_ANALYSIS, struct program_use, processes)};
    return (struct tree){usage, TABLE_OF(HEAP_ANALYSIS, struct member, live_thread),
                         .spaces = TABLE_OF(HEAP_ANALYSIS, struct space_users, owner)};
}

void tree_free(struct tree *tree)
{
    table_free(&tree->members);
    table_free(&tree->spaces);
}

double tree_seconds(const struct tree *tree)
{
    return clock_seconds() - tree->started;
}

uint64_t tree_elapsed_ms(const struct tree *tree)
{
    return (uint64_t)(tree_seconds(tree) * 1000);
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

struct space_users *tree_space(const struct tree *tree, uint64_t number)
{
    return table_find(&tree->spaces, &number);
}

struct member *tree_owner(const struct tree *tree, uint64_t space)
{
    return tree_find(tree, tree_space(tree, space)->owner);
}

/* 0 starts a new one. */
static void enter_space(struct tree *tree, struct member *member, uint64_t number)
{
    member->space = number ? number : ++tree->space_numbers;
    struct space_users *users = table_put(&tree->spaces, &member->space);
    if (!users->count++)
        users->owner = member->pid;
}

/* An address space that others still use is counted with one of them from now on. */
static void leave_space(struct tree *tree, const struct member *leaving)
{
    struct space_users *users = tree_space(tree, leaving->space);
    if (!--users->count) {
        table_remove(&tree->spaces, users);
        return;
    }
    if (users->owner != leaving->pid)
        return;
    tree_for_each(heir, tree) {
        if (heir != leaving && heir->space == leaving->space) {
            heir->shares_parents_memory = false;
            users->owner = heir->pid;
            return;
        }
    }
}

struct member *tree_add(struct tree *tree, pid_t pid, struct member *parent, bool shares_memory)
{
    struct member fresh = {pid,
                           pid,
                           parent ? parent->pid : 0,
                           .threads = 1,
                           .serial = tree->usage->processes++,
                           .obstacle = parent ? parent->obstacle : NULL,
                           .closes = parent                   ? parent->closes
                                     : TRAPS_CLOSES_AT_LAUNCH ? CLOSES_TRAPPED
                                                              : CLOSES_UNTRAPPED,
                           .shares_parents_memory = parent && shares_memory};
    enter_space(tree, &fresh, fresh.shares_parents_memory ? parent->space : 0);
    fresh.family = parent ? parent->family : fresh.space;
    assign_program(tree, &fresh, parent ? tree_program(tree, parent)->name : "");
    struct member *member = table_put(&tree->members, &pid);
    *member = fresh;
    return member;
}

static double cpu_seconds_of(pid_t process)
{
    return (double)proc_cpu_ns(process) / 1e9;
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
    leave_space(tree, member);
    table_remove(&tree->members, member);
}

void tree_exec(struct tree *tree, struct member *member, const char *path)
{
    /* A child that forks only to exec is not one more process of its parent's program. */
    if (member->began_with_exec)
        charge_cpu(tree, member);
    else
        tree_program(tree, member)->processes--;
    leave_space(tree, member);
    *member = (struct member){member->pid,
                              member->live_thread,
                              .threads = 1,
                              .serial = member->serial,
                              .earlier_cpu_seconds = member->earlier_cpu_seconds,
                              .began_with_exec = true};
    enter_space(tree, member, 0);
    member->family = member->space;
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

bool tree_sample_member(struct tree *tree, struct member *member)
{
    struct usage *usage = tree->usage;
    struct resident now = {0};
    bool is_known = !member->shares_parents_memory && proc_resident(member->live_thread, &now);
    member->resident_bytes = now.anonymous_bytes + now.file_bytes + now.shared_bytes;
    member->resident = now;
    if (!is_known)
        return false;
    tree_raise_peak(tree, member, now.peak_bytes);
    member->peak_private_bytes =
        MAX(member->peak_private_bytes,
            now.peak_bytes - MIN(now.peak_bytes, now.file_bytes + now.shared_bytes));
    usage->peak_anonymous_bytes =
        MAX(usage->peak_anonymous_bytes, now.anonymous_bytes + now.shared_bytes);
    usage->peak_file_bytes = MAX(usage->peak_file_bytes, now.file_bytes);
    timeline_add(&usage->rss, tree_elapsed_ms(tree), member->resident_bytes);
    return true;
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

void tree_sample_final(struct tree *tree)
{
    struct usage *usage = tree->usage;
    tree_sample(tree);
    tree_for_each(member, tree)
        usage->final_rss_bytes = MAX(usage->final_rss_bytes, member->resident_bytes);
    tree->is_past_final = true;
}
