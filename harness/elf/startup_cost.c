#include "elf/startup_cost.h"

#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "elf/at_main.h"
#include "elf/relocations.h"
#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    SYMBOLS_LISTED = 1000
};

/* The relocations within a range of addresses, and the pages that they write to. */
struct dirt {
    uint64_t relocations, pages;
};

static struct dirt dirt_in(const struct relocations *relocations, uint64_t start, uint64_t size)
{
    struct keys targets = {relocations->targets.items, relocations->targets.count,
                           sizeof(uint64_t)};
    size_t i = keys_below(&targets, start), end = keys_below(&targets, add_saturating(start, size));
    struct dirt dirt = {.relocations = end - i};
    for (; i < end; dirt.pages++)
        i = MAX(i + 1,
                keys_below(&targets,
                           add_saturating(keys_at(&targets, i) | (PREDICTED_PAGE_BYTES - 1), 1)));
    return dirt;
}

static struct listed_row part_of(const char *name, uint64_t bytes, struct dirt dirt)
{
    return (struct listed_row){{name},
                               {(double)bytes, (double)dirt.relocations, (double)dirt.pages}};
}

static bool describe_segments(struct result *result, const struct elf_file *file,
                              uint64_t file_size, const struct relocations *relocations,
                              struct error *error)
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
        result_list(result, &result->listings[LISTING_SEGMENTS],
                    part_of(segment.p_type == PT_LOAD ? name : "RELRO", segment.p_memsz,
                            dirt_in(relocations, segment.p_vaddr, segment.p_memsz)));
        loaded += segment.p_type == PT_LOAD ? segment.p_memsz : 0;
    }
    result_set(result, METRIC_loaded_bytes, loaded);
    return loaded || fail_input(error, "it has no loadable segment");
}

static void describe_sections(struct result *result, const struct elf_file *file,
                              const struct relocations *relocations)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        const GElf_Shdr *header = &section.header;
        if (header->sh_flags & SHF_ALLOC)
            result_list(result, &result->listings[LISTING_SECTIONS],
                        part_of(elf_file_section_name(file, &section), header->sh_size,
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

static void list_offender(struct result *result, const struct elf_symbols *symbols,
                          const struct offender *offender)
{
    const struct elf_file *file = symbols->file;
    char name[ELF_NAME_MAX];
    struct demangled buffer;
    struct elf_section section = elf_file_section_at(file, offender->symbol.st_shndx);
    struct listed_row row =
        part_of(demangle(elf_symbols_name(symbols, offender->symbol.st_name, name), &buffer),
                offender->symbol.st_size, offender->dirt);
    row.texts[1] = elf_file_section_name(file, &section);
    row.numbers[3] = percent_of(offender->symbol.st_size, section.header.sh_size);
    result_list(result, &result->listings[LISTING_SYMBOLS], row);
}

static void describe_symbols(struct result *result, const struct elf_file *file,
                             const struct relocations *relocations)
{
    struct elf_section table = elf_file_section_of_type(file, SHT_SYMTAB);
    result->is_stripped = answer_of(!table.handle);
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
        list_offender(result, &symbols, &offenders.items[i]);
        listed++;
    }
    array_free(HEAP_ANALYSIS, &offenders);
}

static void describe_relocations(struct result *result, const struct relocations *relocations)
{
    uint64_t total = 0;
    for (size_t kind = 0; kind < RELOCATION_KINDS; kind++) {
        result_set(result, metric_named("relocations_%s", relocation_kind_names[kind]),
                   relocations->counts[kind]);
        total += relocations->counts[kind];
    }
    result_set(result, METRIC_relocations, total);
    result_set(result, METRIC_relocation_table_bytes, relocations->table_bytes);
    result_set(result, METRIC_dirty_pages_predicted, dirt_in(relocations, 0, UINT64_MAX).pages);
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

bool startup_cost_describe(struct result *result, const char *path, struct error *error)
{
    struct elf_file file = {0};
    struct relocations relocations = {0};
    uint64_t size = 0;
    bool read = open_program(&file, path, &size, error) &&
                relocations_read(&relocations, &file, error) &&
                describe_segments(result, &file, size, &relocations, error);
    if (read) {
        result_set(result, METRIC_file_bytes, size);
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
    struct result *result;
    char program[PATH_MAX];
    uint64_t own_bytes, all_bytes;
};

static void add_region(const struct region *region, void *context)
{
    struct dirty_regions *dirty = context;
    bool is_own = same_text(region->name, dirty->program);
    dirty->all_bytes += region->anonymous_bytes;
    dirty->own_bytes += is_own ? region->anonymous_bytes : 0;
    uint64_t pages = region->anonymous_bytes / PREDICTED_PAGE_BYTES;
    if (is_own || pages)
        result_list(dirty->result, &dirty->result->listings[LISTING_MAPPINGS],
                    (struct listed_row){{*region->name ? base_name(region->name) : "[anonymous]",
                                         region->permissions},
                                        {(double)(region->end - region->start), (double)pages}});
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

bool startup_cost_measure(struct result *result, const char *path, struct error *error)
{
    struct dirty_regions dirty = {.result = result};
    pid_t pid = can_run_here(path, error) ? run_to_main(path, error) : -1;
    if (pid < 0)
        return false;
    proc_program(pid, dirty.program);
    bool read = proc_regions(pid, true, add_region, &dirty);
    launch_finish(pid);
    result_set(result, METRIC_dirty_pages_measured, dirty.own_bytes / PREDICTED_PAGE_BYTES);
    result_set(result, METRIC_process_dirty_pages, dirty.all_bytes / PREDICTED_PAGE_BYTES);
    return read || fail_measurement(error, "cannot read the mappings of %s", path);
}

bool startup_cost_compare(struct results *results, const char *const *paths, size_t count,
                          bool measures, struct error *error)
{
    /* A gate goes by the name, which should not depend on where the file was built. */
    bool names_differ = count == 1 || !same_text(base_name(paths[0]), base_name(paths[1]));
    const char *reference = NULL;
    for (size_t i = 0; i < count; i++) {
        struct result *result =
            results_add(results, "elf", names_differ ? base_name(paths[i]) : paths[i]);
        result->command = results->command;
        result->reference = reference;
        reference = result->name;
        if (!startup_cost_describe(result, paths[i], error) ||
            (measures && !startup_cost_measure(result, paths[i], error)))
            return false;
    }
    return true;
}
