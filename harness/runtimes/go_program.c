#include "runtimes/go_program.h"

#include "base/text.h"

struct known_frame {
    uint64_t address, frame;
    bool is_known;
};

static void find_variables(struct go_program *program, const struct elf_file *file)
{
    static const char *const names[GO_VARIABLES] = {
        "runtime.mbuckets",   "runtime.MemProfileRate", "runtime.disableMemoryProfiling",
        "runtime.mProfCycle", "runtime.sweep",          "runtime.buildVersion"};
    struct elf_section table = elf_file_section_of_type(file, SHT_SYMTAB);
    Elf_Data *data = elf_section_data(&table);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, table.header.sh_link, symbol.st_name);
        for (size_t which = 0; name && which < GO_VARIABLES; which++)
            if (same_text(name, names[which]))
                program->variables[which] = symbol.st_value;
    }
}

static struct image describe(const void *program, uint32_t number)
{
    (void)number;
    return (struct image){IMAGE_FILE, ((const struct go_program *)program)->path.text};
}

struct go_program *go_program_new(const char *path, const struct stat *status)
{
    static const struct symbol_options on_this_machine;
    struct go_program *program = heap_new(HEAP_SYMBOLS, struct go_program);
    *program = (struct go_program){*status, .symbolizer = {&on_this_machine, describe, program},
                                   TABLE_OF(HEAP_SYMBOLS, struct known_frame, frame)};
    struct elf_file file;
    if (!elf_file_open(&file, path))
        return program;
    program->is_go = elf_file_section_named(&file, ".go.buildinfo").handle;
    program->entry = file.header.e_entry;
    if (program->is_go && file.header.e_ident[EI_CLASS] == ELFCLASS64)
        find_variables(program, &file);
    elf_file_close(&file);
    return program;
}

void go_program_free(struct go_program *program)
{
    symbolizer_free(&program->symbolizer);
    table_free(&program->frames);
    heap_free(HEAP_SYMBOLS, program, sizeof *program);
}

static bool is_in_runtime(const char *function)
{
    return starts_with(function, "runtime.") || starts_with(function, "internal/runtime/");
}

/* Go gives each inlined call an address of its own, so only the innermost place counts. */
static uint64_t name_frame(struct go_program *program, struct adaptation *adaptation,
                           uint64_t address)
{
    struct source_place places[INLINE_DEPTH_MAX] = {0};
    uint64_t offset = binary_file_offset(symbolizer_binary(&program->symbolizer, 0), address - 1);
    const struct source_place *found =
        &places[symbolizer_places(&program->symbolizer, 0, offset, places) - 1];
    if (!found->function || is_in_runtime(found->function))
        return 0;
    struct place place = {RUNTIME_GO, found->line};
    text_format(place.function, sizeof place.function, "%s", found->function);
    text_format(place.file, sizeof place.file, "%s",
                found->file ? source_place_path(found).text : "");
    return adaptation_name(adaptation, &place);
}

uint64_t go_program_frame(struct go_program *program, struct adaptation *adaptation,
                          uint64_t address)
{
    struct known_frame *known = table_put(&program->frames, &address);
    if (!known->is_known)
        *known = (struct known_frame){address, name_frame(program, adaptation, address), true};
    return known->frame;
}
