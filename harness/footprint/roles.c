#include "footprint/roles.h"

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

void roles_list(struct tree *tree)
{
    struct table known = TABLE_OF(HEAP_ANALYSIS, struct listed_role, position);
    struct usage *usage = tree->usage;
    usage->roles.count = 0;
    tree_for_each(member, tree) {
        if (member->shares_parents_memory)
            continue;
        struct listed_role key = {
            .kind = !member->serial || (member->began_with_exec && !tree_is_alone(tree, member))
                        ? "parent"
                    : member->began_with_exec ? "helper"
                                              : "worker"};
        name_of(member, key.name, sizeof key.name);
        struct listed_role *listed = table_put(&known, &key);
        if (known.count > usage->roles.count) {
            listed->position = usage->roles.count;
            struct role *added = array_push(HEAP_ANALYSIS, &usage->roles);
            *added = (struct role){.kind = key.kind};
            memcpy(added->name, key.name, sizeof key.name);
        }
        struct role *role = &usage->roles.items[listed->position];
        const uint64_t *parts = member->footprint.parts;
        role->processes++;
        role->private_bytes += parts[PART_PRIVATE] + parts[PART_SWAP];
        role->inherited_bytes += parts[PART_INHERITED];
        role->page_table_bytes += parts[PART_PAGE_TABLES];
    }
    table_free(&known);
}
