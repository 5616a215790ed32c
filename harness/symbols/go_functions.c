#include "symbols/go_functions.h"

struct symtab go_functions_load(const struct elf_file *file, const struct keys *wanted)
{
    struct go_table table = go_table_read(file);
    if (!table.count)
        return (struct symtab){0};
    struct symtab_builder builder = {.wanted = wanted};
    for (uint64_t i = 0; i < table.count; i++) {
        struct go_function function = go_table_at(&table, i);
        if (function.size && *function.name)
            builder_add_named(&builder, function.start, function.size, function.name);
    }
    return builder_finish(&builder);
}
