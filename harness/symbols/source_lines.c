/* libdw's own searches need .debug_aranges, which clang omits, and walk a unit for each address. */
#include "symbols/source_lines.h"

#include "base/array.h"
#include "base/file.h"
#include "base/notice.h"
#include "base/sort.h"
#include "symbols/zstd_sections.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

enum {
    NESTING_MAX = 256
};

struct scope {
    uint64_t start, end;
    Dwarf_Die die;
};

/* One range of a function that has code of its own. */
struct function_range {
    uint64_t start, end;
    Dwarf_Die die;
    size_t first_scope, end_scope; /* those within it */
};

struct unit {
    Dwarf_Die die;
    bool is_walked, is_missing;             /* the second if its split part is */
    ARRAY(struct scope) scopes;             /* of inlined calls, each before those within it */
    ARRAY(struct function_range) functions; /* by address */
};

struct unit_range {
    uint64_t start, end;
    size_t unit;
};

struct source_lines {
    Dwfl_Callbacks callbacks;
    char *debug_folders;
    bool has_warned;
    Dwfl *session;
    ARRAY(struct unit) units;
    ARRAY(struct unit_range) ranges;
};

static void index_units(struct source_lines *lines, Dwarf *dwarf)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
            if (start && start < end) /* the linker moves discarded code to 0 */
                *array_push(HEAP_SYMBOLS, &lines->ranges) =
                    (struct unit_range){start, end, lines->units.count};
        *array_push(HEAP_SYMBOLS, &lines->units) = (struct unit){.die = die};
    }
    sort_by_key(lines->ranges.items, lines->ranges.count, sizeof(struct unit_range), NULL);
}

struct source_lines *source_lines_open(const struct elf_file *file, const char *root)
{
    struct source_lines *lines = heap_new(HEAP_SYMBOLS, struct source_lines);
    lines->debug_folders =
        heap_copy_text(HEAP_SYMBOLS, path_of(":%s/usr/lib/debug", root ? root : "").text);
    lines->callbacks = (Dwfl_Callbacks){.find_debuginfo = dwfl_standard_find_debuginfo,
                                        .section_address = dwfl_offline_section_address,
                                        .debuginfo_path = &lines->debug_folders};
    lines->session = heap_checked(dwfl_begin(&lines->callbacks));
    struct path path = file_name_of_fd(file->fd);
    int fd = zstd_sections_unpack(file);
    Dwfl_Module *module = dwfl_report_elf(lines->session, path.text, path.text, fd, 0, true);
    if (!module)
        file_close(fd);
    dwfl_report_end(lines->session, NULL, NULL);
    Dwarf_Addr bias;
    Dwarf *dwarf = module ? dwfl_module_getdwarf(module, &bias) : NULL;
    if (!dwarf) {
        source_lines_close(lines);
        return NULL;
    }
    index_units(lines, dwarf);
    return lines;
}

void source_lines_close(struct source_lines *lines)
{
    if (!lines)
        return;
    array_for_each(struct unit, unit, &lines->units) {
        array_free(HEAP_SYMBOLS, &unit->scopes);
        array_free(HEAP_SYMBOLS, &unit->functions);
    }
    array_free(HEAP_SYMBOLS, &lines->units);
    array_free(HEAP_SYMBOLS, &lines->ranges);
    dwfl_end(lines->session);
    heap_free_text(HEAP_SYMBOLS, lines->debug_folders);
    heap_free(HEAP_SYMBOLS, lines, sizeof *lines);
}

static void collect_scopes(struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth == NESTING_MAX || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        size_t first = unit->scopes.count;
        Dwarf_Addr base, start, end;
        if (tag == DW_TAG_inlined_subroutine)
            for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
                *array_push(HEAP_SYMBOLS, &unit->scopes) = (struct scope){start, end, die};
        collect_scopes(unit, &die, depth + 1);
        if (tag == DW_TAG_subprogram)
            for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
                if (start && start < end)
                    *array_push(HEAP_SYMBOLS, &unit->functions) =
                        (struct function_range){start, end, die, first, unit->scopes.count};
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* The linker may fold several functions into one. */
static int by_start_then_die(const void *left, const void *right, void *context)
{
    (void)context;
    const struct function_range *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start)
                                : ORDER((uintptr_t)a->die.addr, (uintptr_t)b->die.addr);
}

/* Without the functions of a split unit, a line might be shown in one that it was inlined into. */
static void walk(struct source_lines *lines, struct unit *unit)
{
    uint8_t type = 0;
    Dwarf_Die split = {0};
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    unit->is_walked = true;
    unit->is_missing = type == DW_UT_skeleton && !split.addr;
    if (!unit->is_missing)
        collect_scopes(unit, type == DW_UT_skeleton ? &split : &unit->die, 0);
    else if (!lines->has_warned)
        warn("some frames have no lines or inlined functions, as their .dwo file is missing; "
             "a .dwp file needs libdw 0.191 or later");
    lines->has_warned |= unit->is_missing;
    sort_by_key(unit->functions.items, unit->functions.count, sizeof(struct function_range),
                by_start_then_die);
}

static struct unit *unit_at(struct source_lines *lines, uint64_t address)
{
    struct keys starts = {lines->ranges.items, lines->ranges.count, sizeof(struct unit_range)};
    size_t below = keys_below(&starts, address + 1);
    if (!below || address >= lines->ranges.items[below - 1].end)
        return NULL;
    struct unit *unit = &lines->units.items[lines->ranges.items[below - 1].unit];
    if (!unit->is_walked)
        walk(lines, unit);
    return unit->is_missing ? NULL : unit;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return value;
}

static void place_call(struct source_place *caller, struct unit *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        caller->file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
    caller->line = (uint32_t)number_of(inlined, DW_AT_call_line);
}

size_t source_lines_functions(struct source_lines *lines, uint64_t address,
                              Dwarf_Die functions[INLINE_DEPTH_MAX])
{
    struct unit *unit = unit_at(lines, address);
    if (!unit)
        return 0;
    const struct function_range *ranges = unit->functions.items;
    size_t below =
        keys_below(&(struct keys){ranges, unit->functions.count, sizeof *ranges}, address + 1);
    if (!below || address >= ranges[below - 1].end)
        return 0;
    size_t count = 0;
    functions[count++] = ranges[below - 1].die;
    for (size_t i = ranges[below - 1].first_scope; i < ranges[below - 1].end_scope; i++) {
        const struct scope *scope = &unit->scopes.items[i];
        if (address < scope->start || address >= scope->end || !scope->start)
            continue;
        count = MIN(count, INLINE_DEPTH_MAX - 1);
        functions[count++] = scope->die;
    }
    return count;
}

size_t source_lines_find(struct source_lines *lines, uint64_t address,
                         struct source_place places[INLINE_DEPTH_MAX])
{
    struct unit *unit = unit_at(lines, address);
    if (!unit)
        return 0;
    Dwarf_Die functions[INLINE_DEPTH_MAX];
    const char *folder = text_of(&unit->die, DW_AT_comp_dir);
    size_t count = source_lines_functions(lines, address, functions), last = 0;
    places[0] = (struct source_place){.folder = folder};
    for (Dwarf_Die *function = functions; function < functions + count; function++) {
        if (dwarf_tag(function) != DW_TAG_subprogram && last + 1 < INLINE_DEPTH_MAX)
            place_call(&places[last++], unit, function);
        const char *name = text_of(function, DW_AT_linkage_name);
        places[last] =
            (struct source_place){name ? name : text_of(function, DW_AT_name), .folder = folder};
    }
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    if (row && dwarf_lineno(row, &line) == 0) {
        places[last].file = dwarf_linesrc(row, NULL, NULL);
        places[last].line = (uint32_t)line;
    }
    return last + 1;
}
