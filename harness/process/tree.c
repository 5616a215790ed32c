#include "process/tree.h"

#include "base/clock.h"
#include "base/text.h"

void usage_free(struct usage *usage)
{
    table_free(&usage->programs);
    array_free(HEAP_ANALYSIS, &usage->roles);
}

struct tree tree_new(struct usage *usage)
{
    *usage = (struct usage){.programs = TABLE_OF(HEAP_ANALYSIS, struct program_use, processes)};
    return (struct tree){usage, TABLE_OF(HEAP_ANALYSIS, struct member, live_thread),
                         .families = TABLE_OF(HEAP_ANALYSIS, struct family, members)};
}

void tree_free(struct tree *tree)
{
    table_free(&tree->members);
    table_free(&tree->families);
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

struct family *tree_family(const struct tree *tree, const struct member *member)
{
    return table_find(&tree->families, &member->family);
}

/* 0 starts a new one. */
static void join_family(struct tree *tree, struct member *member, uint64_t number)
{
    member->family = number ? number : ++tree->family_numbers;
    ((struct family *)table_put(&tree->families, &member->family))->members++;
}

static void leave_family(struct tree *tree, const struct member *member)
{
    struct family *family = tree_family(tree, member);
    if (!--family->members)
        table_remove(&tree->families, family);
}

/* An address space that others still use is counted with one of them from now on. */
static void hand_on_memory(struct tree *tree, const struct member *leaving)
{
    if (!leaving->lends_memory || leaving->shares_parents_memory)
        return;
    struct member *heir = NULL;
    tree_for_each(member, tree) {
        if (!member->shares_parents_memory || member->parent != leaving->pid)
            continue;
        if (heir) {
            member->parent = heir->pid;
        } else {
            heir = member;
            leave_family(tree, heir);
            join_family(tree, heir, leaving->family);
            heir->shares_parents_memory = false;
            heir->lends_memory = true;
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
                           .shares_parents_memory = shares_memory};
    if (parent)
        parent->lends_memory |= shares_memory;
    join_family(tree, &fresh, parent && !shares_memory ? parent->family : 0);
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
    hand_on_memory(tree, member);
    leave_family(tree, member);
    table_remove(&tree->members, member);
}

void tree_exec(struct tree *tree, struct member *member, const char *path)
{
    /* A child that forks only to exec is not one more process of its parent's program. */
    if (member->began_with_exec)
        charge_cpu(tree, member);
    else
        tree_program(tree, member)->processes--;
    hand_on_memory(tree, member);
    leave_family(tree, member);
    *member = (struct member){member->pid,
                              member->pid,
                              .threads = 1,
                              .serial = member->serial,
                              .earlier_cpu_seconds = member->earlier_cpu_seconds,
                              .began_with_exec = true};
    join_family(tree, member, 0);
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

void tree_sample_final(struct tree *tree, const struct footprint *footprint,
                       struct proportional proportional)
{
    struct usage *usage = tree->usage;
    tree_sample(tree);
    tree_for_each(member, tree)
        usage->final_rss_bytes = MAX(usage->final_rss_bytes, member->resident_bytes);
    usage->final_tree = proportional;
    usage->final_footprint = *footprint;
    tree->is_past_final = true;
}
