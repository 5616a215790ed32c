#include "symbols/binary.h"

#include "symbols/branches.h"
#include "symbols/demangle.h"
#include "symbols/sources.h"

struct binary *binary_load(const char *path, const struct stat *status)
{
    struct binary *binary = heap_new(HEAP_SYMBOLS, struct binary);
    binary->status = *status;
    if (!elf_file_open(&binary->file, path))
        return binary;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->file.elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            *array_push(HEAP_SYMBOLS, &binary->segments) = segment;
    binary->id = elf_file_build_id(&binary->file);
    binary->symtab = sources_load_file(&(struct symbol_options){0}, path, binary->id, NULL).symtab;
    binary->lines = source_lines_open(path);
    binary->is_stripped =
        !binary->lines && !elf_file_section_of_type(&binary->file, SHT_SYMTAB).handle;
    return binary;
}

void binary_free(struct binary *binary)
{
    array_free(HEAP_SYMBOLS, &binary->segments);
    symtab_free(&binary->symtab);
    source_lines_close(binary->lines);
    elf_file_close(&binary->file);
    heap_free(HEAP_SYMBOLS, binary, sizeof *binary);
}

static uint64_t link_address(const struct binary *binary, uint64_t distance)
{
    const GElf_Phdr *first = binary->segments.items;
    return first ? distance + first->p_vaddr - first->p_offset : distance;
}

/* 0 if nothing of the file is there. */
static uint64_t file_offset(const struct binary *binary, uint64_t distance)
{
    uint64_t address = link_address(binary, distance);
    array_for_each(const GElf_Phdr, segment, &binary->segments) {
        if (address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    }
    return 0;
}

size_t binary_find(const struct binary *binary, uint64_t distance,
                   struct source_place places[INLINE_DEPTH_MAX])
{
    places[0] = (struct source_place){0};
    size_t count = binary->lines
                       ? source_lines_find(binary->lines, link_address(binary, distance), places)
                       : 0;
    const struct symbol *symbol = symtab_find(&binary->symtab, file_offset(binary, distance));
    if (symbol)
        places[0].function = symtab_name(&binary->symtab, symbol);
    return MAX(count, 1);
}

struct path plain_function_name(const char *name)
{
    static const char *const marks[] = {"@",     ".isra",     ".part", ".constprop",
                                        ".cold", ".lto_priv", ".llvm."};
    struct demangled buffer;
    struct path bare = path_of("%.*s", (int)strcspn(name, "@"), name);
    struct path plain = path_of("%s", demangle(bare.text, &buffer));
    for (size_t i = 0; *plain.text && i < LENGTH(marks); i++) {
        char *mark = strstr(plain.text + 1, marks[i]);
        if (mark)
            *mark = '\0';
    }
    return plain;
}

/* NULL unless one starts exactly there, which shows that some bytes really were a branch. */
static const struct symbol *symbol_starting_at(const struct binary *binary, uint64_t offset)
{
    const struct symbol *symbol = offset ? symtab_find(&binary->symtab, offset) : NULL;
    return symbol && symbol->start == offset ? symbol : NULL;
}

struct search {
    const struct binary *binary;
    const char *callee;
};

static bool is_callee(uint64_t target, void *context)
{
    const struct search *search = context;
    const struct symbol *symbol = symbol_starting_at(search->binary, target);
    const char *name = symbol ? symtab_name(&search->binary->symtab, symbol) : "";
    return search->callee ? same_text(plain_function_name(name).text, search->callee)
                          : ends_with(name, "@plt");
}

uint64_t binary_find_tail_call(const struct binary *binary, uint64_t distance, const char *callee,
                               bool *is_exact)
{
    uint64_t offset = file_offset(binary, distance);
    const struct symbol *called =
        offset ? symbol_starting_at(binary, branches_call_target(&binary->file, offset)) : NULL;
    struct search search = {binary, callee};
    if (!called || ends_with(symtab_name(&binary->symtab, called), "@plt") ||
        is_callee(called->start, &search))
        return 0;
    uint64_t jump =
        branches_find_jump(&binary->file, called->start, called->size, is_callee, &search);
    *is_exact = jump;
    return distance + (jump ? jump : called->start + 1) - offset;
}
