#pragma once

#include "symbols/symtab.h"
#include "tests/fuzz/fuzz.h"

static inline void require_sound(const struct symtab *symtab)
{
    uint64_t end = 0;
    array_for_each(const struct symbol, symbol, &symtab->symbols) {
        require(symbol->start >= end && symbol->size &&
                symtab_find(symtab, symbol->start) == symbol);
        require(strlen(symtab_name(symtab, symbol)) < SYMBOL_NAME_MAX);
        end = symbol->start + symbol->size;
    }
}

/* A table cut down to a few addresses must name them as the whole one does. */
static inline void check_loader(struct symtab (*load)(int fd, const struct keys *wanted),
                                const uint8_t *data, size_t size)
{
    static const uint64_t addresses[] = {
        0x10, 0x1000, 0x1001, 0x2040, 0xffffffff81000100, 0xffffffffc0000010};
    int fd = file_holding(data, size);
    struct symtab whole = load(fd, NULL);
    struct symtab part = load(fd, &(struct keys){addresses, LENGTH(addresses), sizeof *addresses});
    require_sound(&whole);
    require_sound(&part);
    for (size_t i = 0; i < LENGTH(addresses); i++) {
        const struct symbol *a = symtab_find(&whole, addresses[i]),
                            *b = symtab_find(&part, addresses[i]);
        require(a && b ? same_text(symtab_name(&whole, a), symtab_name(&part, b)) : !a && !b);
    }
    symtab_free(&whole);
    symtab_free(&part);
    file_close(fd);
    require(heap_counts()->live_bytes == 0);
}
