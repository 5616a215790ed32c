#include "symbols/kallsyms.h"

#include "base/file.h"
#include "symbols/lines.h"

#include <unistd.h>

/* A line reads "ffffffffc0001000 t name", then for a module a tab and "[module]". */
struct line {
    uint64_t address;
    const char *name; /* with the tab and the module */
};

static bool parse(char *text, struct line *line)
{
    if (!lines_parse_hex(&text, &line->address) || !text[0] || (text[1] != ' ' && text[1] != '\t'))
        return false;
    line->name = text + 2;
    char type = (char)(text[0] | 0x20);
    /* Readers without privilege see only zeros; names with $ are ARM's mapping symbols. */
    return (type == 't' || type == 'w' || type == 'd' || type == 'b') && line->address &&
           line->name[0] && line->name[0] != '$';
}

static bool find_shift(int fd, struct kernel_reference reference, uint64_t *shift)
{
    *shift = 0;
    if (!reference.address || !*reference.name)
        return true;
    struct lines lines;
    struct line line;
    lines_start(&lines, fd);
    for (char *text; (text = lines_next(&lines));) {
        if (parse(text, &line) && same_text(line.name, reference.name)) {
            *shift = reference.address - line.address;
            return true;
        }
    }
    return false;
}

/* The symbol that may yet be displaced by a nearer one. */
struct candidate {
    uint64_t address;
    uint64_t reach;             /* the lowest wanted address that is not below it */
    char name[SYMBOL_NAME_MAX]; /* empty if there is no candidate */
};

static void commit(struct symtab_builder *builder, const struct candidate *candidate)
{
    if (*candidate->name)
        builder_add_named(builder, candidate->address, 0, candidate->name);
}

static uint64_t reach_of(const struct keys *wanted, uint64_t address)
{
    if (!wanted)
        return address;
    size_t first = keys_below(wanted, address);
    return first < wanted->count ? keys_at(wanted, first) : UINT64_MAX;
}

struct symtab kallsyms_load(int fd, struct kernel_reference reference, const struct keys *wanted)
{
    uint64_t shift;
    if (!find_shift(fd, reference, &shift))
        return (struct symtab){0};

    struct symtab_builder builder = {.wanted = wanted};
    struct candidate candidate = {0};
    struct lines lines;
    struct line line;
    lines_start(&lines, fd);
    for (char *text; (text = lines_next(&lines));) {
        if (!parse(text, &line) || (shift && strchr(line.name, '\t')))
            continue;
        uint64_t address = line.address + shift;
        if (!*candidate.name || address < candidate.address || address > candidate.reach) {
            commit(&builder, &candidate);
            candidate.reach = reach_of(wanted, address);
        }
        candidate.address = address;
        *(char *)mempcpy(candidate.name, line.name, strnlen(line.name, SYMBOL_NAME_MAX - 1)) = '\0';
    }
    commit(&builder, &candidate);
    builder_settle(&builder);
    return builder_finish(&builder);
}

const char *kallsyms_name(const struct symtab *symtab, const struct symbol *symbol,
                          const char *module, char buffer[SYMBOL_NAME_MAX])
{
    const char *name = symtab_name(symtab, symbol), *tab = strchr(name, '\t');
    if (!tab || !module)
        return tab || module ? NULL : name;
    if (!same_text(tab + 1, module))
        return NULL;
    buffer[tab - name] = '\0';
    return memcpy(buffer, name, (size_t)(tab - name));
}

bool kallsyms_has_symbols(const char *path)
{
    struct lines lines;
    struct line line;
    char *text;
    int fd = file_open_regular(path);
    lines_start(&lines, fd);
    while ((text = lines_next(&lines)) && !parse(text, &line))
        ;
    file_close(fd);
    return text;
}

bool kallsyms_is_whole(int fd)
{
    enum {
        BLOCK = 32768,
        OVERLAP = 16
    };
    char block[BLOCK + OVERLAP];
    off_t size = lseek(fd, 0, SEEK_END);
    if (size <= 0 || file_read_at(fd, block, 1, (uint64_t)size - 1) != 1 || block[0] != '\n')
        return false;
    /* From the end, which the mark is near. */
    for (off_t at = size / BLOCK * BLOCK; at >= 0; at -= BLOCK) {
        ssize_t got = file_read_at(fd, block, sizeof block, (uint64_t)at);
        if (got > 0 && memmem(block, (size_t)got, " _etext\n", strlen(" _etext\n")))
            return true;
    }
    return false;
}
