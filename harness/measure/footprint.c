#include "measure/footprint.h"

#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "measure/at_main.h"
#include "measure/relocations.h"
#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    SYMBOLS_LISTED = 1000
};

/* The relocations within a range of addresses, and the pages that they write to. */
struct dirt {
    json_int_t relocations, pages;
};

static struct dirt dirt_in(const struct relocations *relocations, uint64_t start, uint64_t size)
{
    struct keys targets = {relocations->targets.items, relocations->targets.count,
                           sizeof(uint64_t)};
    size_t i = keys_below(&targets, start), end = keys_below(&targets, add_saturating(start, size));
    struct dirt dirt = {.relocations = (json_int_t)(end - i)};
    for (; i < end; dirt.pages++)
        i = MAX(i + 1, keys_below(&targets,
                                  add_saturating(keys_at(&targets, i) | (FOOTPRINT_PAGE - 1), 1)));
    return dirt;
}

static json_t *part_new(const char *name, uint64_t bytes, struct dirt dirt)
{
    return json_pack("{s:o, s:I, s:I, s:I}", "name", json_name(name), "bytes",
                     (json_int_t)MIN(bytes, INT64_MAX), "relocations", dirt.relocations,
                     "dirty_pages", dirt.pages);
}

static bool describe_segments(json_t *result, const struct elf_file *file, uint64_t file_size,
                              const struct relocations *relocations, struct error *error)
{
    uint64_t loaded = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD && segment.p_type != PT_GNU_RELRO)
            continue;
        if (add_saturating(segment.p_offset, segment.p_filesz) > file_size)
            return fail_input(error,
                              "a segment lies outside the file, which is damaged or cut short");
        char name[16];
        text_format(name, sizeof name, "LOAD %c%c%c", segment.p_flags & PF_R ? 'r' : '-',
                    segment.p_flags & PF_W ? 'w' : '-', segment.p_flags & PF_X ? 'x' : '-');
        json_append_to(result, "segments",
                       part_new(segment.p_type == PT_LOAD ? name : "RELRO", segment.p_memsz,
                                dirt_in(relocations, segment.p_vaddr, segment.p_memsz)));
        loaded += segment.p_type == PT_LOAD ? segment.p_memsz : 0;
    }
    result_set(result, "loaded_bytes", loaded);
    return loaded || fail_input(error, "it has no loadable segment");
}

static void describe_sections(json_t *result, const struct elf_file *file,
                              const struct relocations *relocations)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        const GElf_Shdr *header = &section.header;
        if (header->sh_flags & SHF_ALLOC)
            json_append_to(
                result, "sections",
                part_new(elf_file_section_name(file, &section), header->sh_size,
                         dirt_in(relocations, header->sh_addr,
                                 header->sh_type == SHT_NOBITS && header->sh_flags & SHF_TLS
                                     ? 0
                                     : header->sh_size)));
    }
}

struct offender {
    GElf_Sym symbol;
    struct dirt dirt;
};

static int by_relocations(const void *left, const void *right, void *context)
{
    (void)context;
    const struct offender *a = left, *b = right;
    if (a->dirt.relocations != b->dirt.relocations)
        return ORDER(b->dirt.relocations, a->dirt.relocations);
    return a->symbol.st_value != b->symbol.st_value ? ORDER(a->symbol.st_value, b->symbol.st_value)
                                                    : ORDER(a->symbol.st_name, b->symbol.st_name);
}

static json_t *offender_new(const struct elf_symbols *symbols, const struct offender *offender)
{
    const struct elf_file *file = symbols->file;
    char name[ELF_NAME_MAX];
    struct demangled buffer;
    struct elf_section section = elf_file_section_at(file, offender->symbol.st_shndx);
    json_t *entry =
        part_new(demangle(elf_symbols_name(symbols, offender->symbol.st_name, name), &buffer),
                 offender->symbol.st_size, offender->dirt);
    json_set_name(entry, "section", elf_file_section_name(file, &section));
    json_object_set_new(entry, "percent_of_section",
                        json_real(percent_of(offender->symbol.st_size, section.header.sh_size)));
    return entry;
}

static void describe_symbols(json_t *result, const struct elf_file *file,
                             const struct relocations *relocations)
{
    struct elf_section table = elf_file_section_of_type(file, SHT_SYMTAB);
    json_object_set_new(result, "stripped", json_boolean(!table.handle));
    if (!table.handle)
        table = elf_file_section_of_type(file, SHT_DYNSYM);
    struct elf_symbols symbols;
    elf_symbols_open(&symbols, file, &table);

    ARRAY(struct offender) offenders = {0};
    for (size_t i = 0; i < symbols.count; i++) {
        struct offender offender;
        if (!elf_symbols_get(&symbols, i, &offender.symbol) ||
            GELF_ST_TYPE(offender.symbol.st_info) == STT_TLS)
            continue;
        offender.dirt = dirt_in(relocations, offender.symbol.st_value, offender.symbol.st_size);
        if (offender.dirt.relocations)
            *array_push(HEAP_ANALYSIS, &offenders) = offender;
    }
    sort(offenders.items, offenders.count, sizeof *offenders.items, by_relocations, NULL);
    for (size_t i = 0, listed = 0; i < offenders.count && listed < SYMBOLS_LISTED; i++) {
        if (i && offenders.items[i].symbol.st_value == offenders.items[i - 1].symbol.st_value)
            continue; /* an alias */
        json_append_to(result, "symbols", offender_new(&symbols, &offenders.items[i]));
        listed++;
    }
    array_free(HEAP_ANALYSIS, &offenders);
}

static void describe_relocations(json_t *result, const struct relocations *relocations)
{
    uint64_t total = 0;
    for (size_t kind = 0; kind < RELOCATION_KINDS; kind++) {
        char metric[32];
        text_format(metric, sizeof metric, "relocations_%s", relocation_kind_names[kind]);
        result_set(result, metric, relocations->counts[kind]);
        total += relocations->counts[kind];
    }
    result_set(result, "relocations", total);
    result_set(result, "relocation_table_bytes", relocations->table_bytes);
    result_set(result, "dirty_pages_predicted",
               (uint64_t)dirt_in(relocations, 0, UINT64_MAX).pages);
}

static bool open_program(struct elf_file *file, const char *path, uint64_t *size,
                         struct error *error)
{
    int fd = file_open_regular(path);
    if (fd < 0)
        return fail_input(error, "%s", errno == EINVAL ? "not a regular file" : strerror(errno));
    file_close(fd);
    struct stat status;
    if (!elf_file_open(file, path) || fstat(file->fd, &status) != 0)
        return fail_input(error, "not an ELF file; name a compiled program or a shared library");
    *size = (uint64_t)status.st_size;

    const GElf_Ehdr *header = &file->header;
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return fail_input(error,
                          "an ELF object or core file; name a linked program or a shared library");
    if (add_saturating(header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize) > *size)
        return fail_input(
            error, "its section headers lie outside the file, which is damaged or cut short");
    return elf_file_section_named(file, ".text").header.sh_type != SHT_NOBITS ||
           fail_input(
               error,
               "a separate debug file, without code or relocations; name the program itself");
}

bool footprint_describe(json_t *result, const char *path, struct error *error)
{
    struct elf_file file = {0};
    struct relocations relocations = {0};
    uint64_t size = 0;
    bool read = open_program(&file, path, &size, error) &&
                relocations_read(&relocations, &file, error) &&
                describe_segments(result, &file, size, &relocations, error);
    if (read) {
        result_set(result, "file_bytes", size);
        describe_relocations(result, &relocations);
        describe_sections(result, &file, &relocations);
        describe_symbols(result, &file, &relocations);
    } else {
        error_prefix(error, path);
    }
    array_free(HEAP_ANALYSIS, &relocations.targets);
    elf_file_close(&file);
    return read;
}

struct dirty_regions {
    json_t *result;
    char program[PATH_MAX];
    uint64_t own_bytes, all_bytes;
};

static void add_region(const struct region *region, void *context)
{
    struct dirty_regions *dirty = context;
    bool is_own = same_text(region->name, dirty->program);
    dirty->all_bytes += region->anonymous_bytes;
    dirty->own_bytes += is_own ? region->anonymous_bytes : 0;
    if (is_own || region->anonymous_bytes)
        json_append_to(dirty->result, "mappings",
                       json_pack("{s:o, s:s, s:I, s:I}", "name",
                                 json_name(*region->name ? base_name(region->name) : "[anonymous]"),
                                 "permissions", region->permissions, "bytes",
                                 (json_int_t)(region->end - region->start), "dirty_pages",
                                 (json_int_t)(region->anonymous_bytes / FOOTPRINT_PAGE)));
}

static bool can_run_here(const char *path, struct error *error)
{
    struct elf_file file;
    bool is_native = elf_file_open(&file, path) && file.header.e_machine == EM_X86_64 &&
                     file.header.e_ident[EI_CLASS] == ELFCLASS64 && file.header.e_entry;
    elf_file_close(&file);
    return is_native || fail_input(error,
                                   "%s: --measure needs an x86-64 program, not a library or "
                                   "one for another architecture",
                                   path);
}

bool footprint_measure(json_t *result, const char *path, struct error *error)
{
    struct dirty_regions dirty = {.result = result};
    pid_t pid = can_run_here(path, error) ? run_to_main(path, error) : -1;
    if (pid < 0)
        return false;
    proc_program(pid, dirty.program);
    bool read = proc_regions(pid, true, add_region, &dirty);
    launch_finish();
    result_set(result, "dirty_pages_measured", dirty.own_bytes / FOOTPRINT_PAGE);
    result_set(result, "process_dirty_pages", dirty.all_bytes / FOOTPRINT_PAGE);
    return read || fail_measurement(error, "cannot read the mappings of %s", path);
}
