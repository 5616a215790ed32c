#include "base/registry.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NAME_LENGTH_MAX = 100 /* with a workload's, it still makes a file name */
};

const void *registry_at(const struct registry *registry, size_t position)
{
    for (const void *const *entry = registry->built_in; entry && *entry; entry++)
        if (position-- == 0)
            return *entry;
    return position < registry->added_count ? registry->added[position] : NULL;
}

size_t registry_position(const struct registry *registry, const void *entry)
{
    size_t position = 0;
    for (const void *at; (at = registry_at(registry, position)) && at != entry;)
        position++;
    return position;
}

const void *registry_find(const struct registry *registry, const char *name)
{
    const void *entry;
    for (size_t i = 0; (entry = registry_at(registry, i)); i++)
        if (same_text(entry_name(entry), name))
            break;
    return entry;
}

const void *registry_choose(const struct registry *registry, const char *name, struct error *error)
{
    const void *entry = registry_find(registry, name);
    if (entry)
        return entry;
    error_set(error, ERROR_INPUT, "unknown %s '%.200s'; choose from ", registry->what, name);
    for (size_t i = 0; (entry = registry_at(registry, i)); i++) {
        size_t used = strlen(error->text);
        snprintf(error->text + used, sizeof error->text - used, "%s%s", i ? ", " : "",
                 entry_name(entry));
    }
    return NULL;
}

bool registry_add(struct registry *registry, const void *entry, struct error *error)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                  "0123456789_-+.";
    const char *name = entry_name(entry);
    if (!name || !*name || name[strspn(name, allowed)] || strlen(name) > NAME_LENGTH_MAX ||
        same_text(name, "all"))
        return fail_input(error,
                          "'%.200s' cannot name a %s: use up to %d letters, digits and _-+. "
                          "other than 'all'",
                          name ? name : "", registry->what, NAME_LENGTH_MAX);
    if (registry_find(registry, name))
        return fail_input(error, "there is already a %s named '%s'", registry->what, name);
    /* Not counted: a registry outlives every measurement, and the probe has one too. */
    const void **grown = realloc(registry->added, (registry->added_count + 1) * sizeof *grown);
    if (!grown)
        return fail_measurement(error, "out of memory");
    registry->added = grown;
    grown[registry->added_count++] = entry;
    return true;
}
