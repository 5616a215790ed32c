/* Interned text: equal strings get equal ids, which last as long as the pool. */
#pragma once

#include "base/array.h"
#include "base/table.h"

struct names {
    struct table ids;
    ARRAY(char) text;
};

struct names names_new(enum heap_kind kind);
void names_free(struct names *names);

/* `text` must not point into the pool. */
uint32_t names_add(struct names *names, const char *text);

/* Lasts until the next names_add. */
static inline const char *names_text(const struct names *names, uint32_t id)
{
    return names->text.items + id;
}
