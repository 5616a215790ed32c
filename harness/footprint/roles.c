#include "footprint/roles.h"

#include "process/arguments.h"

#include <ctype.h>

struct listed_role {
    char name[sizeof(struct role){0}.name];
    const char *kind;
    size_t position;
};

/*
 * A server's processes retitle themselves, as in "nginx: worker process". Only the plain words of
 * such a title are taken, and never a command's arguments, which may be secret.
 */
static void name_of(const struct member *member, char *name, size_t size)
{
    char title[128];
    proc_title(member->live_thread, title, sizeof title);
    size_t program = strcspn(title, ": /");
    const char *what = strrchr(title, ':');
    if (!program || !starts_with(title + program, ": ")) {
        text_format(name, size, "%s", member->resident.name);
        return;
    }
    while (what[1] != ' ')
        what = memrchr(title, ':', (size_t)(what - title));
    int length = 0, words = 0;
    for (what += 2; isalpha((unsigned char)what[length]) || (what[length] == ' ' && ++words < 2);)
        length++;
    while (length && what[length - 1] == ' ')
        length--;
    text_format(name, size, "%.*s: %.*s", (int)program, title, length, what);
}

static void note_largest(const struct tree *tree, const struct meter *meter,
                         struct footprint_record *record)
{
    const struct member *largest = NULL;
    record->largest.bytes = 0;
    tree_for_each(member, tree) {
        uint64_t bytes = footprint_total(&meter_share(meter, member->space)->reading.footprint);
        if (!member->shares_parents_memory && bytes > record->largest.bytes) {
            record->largest.bytes = bytes;
            largest = member;
        }
    }
    if (largest && tree->usage->processes > 1 && largest->space != record->largest.space) {
        record->largest.space = largest->space;
        arguments_describe(largest->live_thread, record->largest.command,
                           sizeof record->largest.command);
    }
}

void roles_list(const struct tree *tree, const struct meter *meter, struct footprint_record *record)
{
    struct table known = TABLE_OF(HEAP_ANALYSIS, struct listed_role, position);
    record->roles.count = 0;
    tree_for_each(member, tree) {
        if (member->shares_parents_memory)
            continue;
        struct listed_role key = {.kind = !member->serial || (member->began_with_exec &&
                                                              !meter_is_alone(meter, member->space))
                                              ? "parent"
                                          : member->began_with_exec ? "helper"
                                                                    : "worker"};
        name_of(member, key.name, sizeof key.name);
        struct listed_role *listed = table_put(&known, &key);
        if (known.count > record->roles.count) {
            listed->position = record->roles.count;
            struct role *added = array_push(HEAP_ANALYSIS, &record->roles);
            *added = (struct role){.kind = key.kind};
            memcpy(added->name, key.name, sizeof key.name);
        }
        struct role *role = &record->roles.items[listed->position];
        const uint64_t *parts = meter_share(meter, member->space)->reading.footprint.parts;
        role->processes++;
        role->private_bytes += parts[PART_PRIVATE] + parts[PART_SWAP] + parts[PART_KERNEL];
        role->inherited_bytes += parts[PART_INHERITED];
        role->page_table_bytes += parts[PART_PAGE_TABLES];
    }
    table_free(&known);
    note_largest(tree, meter, record);
}
