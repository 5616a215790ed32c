#include "report/source_line.h"

#include "symbols/demangle.h"

#include <inttypes.h>

struct path source_line_of(struct symbolizer *symbolizer, uint32_t image, const char *module,
                           uint64_t offset, const struct source_place *place)
{
    if (place->file)
        return path_of("%s:%" PRIu32, base_name(place->file), place->line);
    const char *name = symbolizer_name(symbolizer, image, offset);
    const struct symbol *symbol =
        name ? symtab_find(symbolizer_table(symbolizer, image), offset) : NULL;
    struct demangled buffer;
    return symbol ? path_of("%s+%" PRIu64, demangle(name, &buffer), offset - symbol->start)
                  : path_of("%s[%" PRIx64 "]", module, offset);
}
