#include "runtimes/go_program.h"

#include "base/text.h"

#include <dwarf.h>

struct known_frame {
    uint64_t address, frame;
    bool is_known;
};

static void find_variables(struct go_program *program, const struct elf_file *file)
{
    static const char *const names[GO_VARIABLES] = {
        "runtime.mbuckets",   "runtime.MemProfileRate", "runtime.disableMemoryProfiling",
        "runtime.mProfCycle", "runtime.sweep",          "runtime.buildVersion",
        "runtime.mheap_",     "runtime.allgs",          "runtime.mallocgc"};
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

static bool is_named(Dwarf_Die *die, const char *name)
{
    const char *own = dwarf_diename(die);
    return own && same_text(own, name);
}

static void find_fields_of(struct go_program *program, Dwarf_Die *structure)
{
    static const struct {
        const char *type, *name;
    } fields[GO_FIELDS] = {[GO_HEAP_SPANS] = {"runtime.mheap", "allspans"},
                           [GO_SPAN_START] = {"runtime.mspan", "startAddr"},
                           [GO_SPAN_SPECIALS] = {"runtime.mspan", "specials"},
                           [GO_SPECIAL_NEXT] = {"runtime.special", "next"},
                           [GO_SPECIAL_OFFSET] = {"runtime.special", "offset"},
                           [GO_SPECIAL_BUCKET] = {"runtime.specialprofile", "b"},
                           [GO_GOROUTINE_STACK] = {"runtime.g", "stack"},
                           [GO_GOROUTINE_STATUS] = {"runtime.g", "atomicstatus"},
                           [GO_GOROUTINE_STATEMENT] = {"runtime.g", "gopc"}};
    for (size_t i = 0; i < GO_FIELDS; i++) {
        Dwarf_Die member;
        Dwarf_Attribute place;
        if (!is_named(structure, fields[i].type))
            continue;
        for (int end = dwarf_child(structure, &member); !end;
             end = dwarf_siblingof(&member, &member))
            if (is_named(&member, fields[i].name) &&
                dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &place),
                                &program->fields[i]) == 0)
                program->found_fields |= 1U << i;
    }
}

/* Go's linker puts all types in a unit that is named after the runtime. */
static void find_fields(struct go_program *program)
{
    struct source_lines *lines = binary_lines(symbolizer_binary(&program->symbolizer, 0));
    Dwarf_Die functions[INLINE_DEPTH_MAX], top, die;
    if (!lines || !source_lines_functions(lines, program->variables[GO_ALLOCATOR], functions))
        return;
    Dwarf *dwarf = dwarf_cu_getdwarf(functions->cu);
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        if (!is_named(&top, "runtime"))
            continue;
        for (int end = dwarf_child(&top, &die); !end; end = dwarf_siblingof(&die, &die))
            if (dwarf_tag(&die) == DW_TAG_structure_type)
                find_fields_of(program, &die);
    }
}

bool go_program_find_fields(struct go_program *program)
{
    if (!program->has_sought_fields)
        find_fields(program);
    program->has_sought_fields = true;
    return program->found_fields == (1U << GO_FIELDS) - 1;
}

static bool is_in_runtime(const char *function)
{
    return starts_with(function, "runtime.") || starts_with(function, "internal/runtime/");
}

/* Go gives each inlined call an address of its own, so only the innermost place counts. */
static uint64_t name_frame(struct go_program *program, struct adaptation *adaptation,
                           uint64_t address, const char *prefix)
{
    struct source_place places[INLINE_DEPTH_MAX] = {0};
    uint64_t offset = binary_file_offset(symbolizer_binary(&program->symbolizer, 0), address - 1);
    const struct source_place *found =
        &places[symbolizer_places(&program->symbolizer, 0, offset, places) - 1];
    if (!found->function || is_in_runtime(found->function))
        return 0;
    struct place place = {RUNTIME_GO, found->line};
    text_format(place.function, sizeof place.function, "%s%s", prefix, found->function);
    text_format(place.file, sizeof place.file, "%s",
                found->file ? source_place_path(found).text : "");
    return adaptation_name(adaptation, &place);
}

uint64_t go_program_frame(struct go_program *program, struct adaptation *adaptation,
                          uint64_t address)
{
    struct known_frame *known = table_put(&program->frames, &address);
    if (!known->is_known)
        *known = (struct known_frame){address, name_frame(program, adaptation, address, ""), true};
    return known->frame;
}

uint64_t go_program_stacks_frame(struct go_program *program, struct adaptation *adaptation,
                                 uint64_t address)
{
    static const struct place others = {RUNTIME_GO, 0, "(stacks of main and of Go's runtime)"};
    uint64_t frame = name_frame(program, adaptation, address, "stacks of goroutines started by ");
    return frame ? frame : adaptation_name(adaptation, &others);
}
