#include "elf/relocations.h"

#include "base/cursor.h"
#include "base/sort.h"

#define LIMIT_RELOCATIONS 100000000

enum {
    SHT_ANDROID_REL = 0x60000001,
    SHT_ANDROID_RELA = 0x60000002,
    DYNAMIC_TAGS = DT_RELRENT + 1
};

const char *const relocation_kind_names[RELOCATION_KINDS] = {"rel", "rela", "relr", "plt"};

struct relocation_table {
    enum relocation_kind format; /* never RELOCATION_PLT */
    bool is_plt;
    uint64_t offset, size; /* in the file */
};

static size_t word_size(const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static uint64_t next_word(const struct elf_file *file, struct cursor *cursor)
{
    return word_size(file) == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static bool open_range(const struct elf_file *file, uint64_t offset, uint64_t size,
                       struct cursor *cursor, struct error *error)
{
    Elf_Data *data = size <= GIB && offset <= INT64_MAX
                         ? elf_getdata_rawchunk(file->elf, (int64_t)offset, size, ELF_T_BYTE)
                         : NULL;
    if (!data)
        return fail_input(error, "a table lies outside the file, which is damaged or cut short");
    *cursor = cursor_over(data->d_buf, data->d_size, file->header.e_ident[EI_DATA] == ELFDATA2MSB);
    return true;
}

/* An even word is an address. An odd one is a bitmap of the words that follow the last address. */
static void expand_relr(struct relocations *relocations, const struct elf_file *file,
                        struct cursor cursor)
{
    size_t word = word_size(file), before = relocations->targets.count;
    for (uint64_t next = 0;
         cursor.left >= word && relocations->targets.count <= LIMIT_RELOCATIONS;) {
        uint64_t entry = next_word(file, &cursor);
        if (entry % 2 == 0) {
            *array_push(HEAP_ANALYSIS, &relocations->targets) = entry;
            next = entry + word;
            continue;
        }
        for (size_t bit = 1; bit < 8 * word; bit++, next += word)
            if (entry >> bit & 1)
                *array_push(HEAP_ANALYSIS, &relocations->targets) = next;
    }
    relocations->counts[RELOCATION_RELR] += relocations->targets.count - before;
}

static bool add_table(struct relocations *relocations, const struct elf_file *file,
                      struct relocation_table table, struct error *error)
{
    struct cursor cursor;
    if (!table.size)
        return true;
    if (!open_range(file, table.offset, table.size, &cursor, error))
        return false;
    relocations->table_bytes += table.size;
    size_t entry_size = word_size(file) * (table.format == RELOCATION_RELA ? 3 : 2);
    if (table.format == RELOCATION_RELR)
        expand_relr(relocations, file, cursor);
    while (table.format != RELOCATION_RELR && cursor.left >= entry_size) {
        struct cursor entry = cursor_slice(&cursor, 1, entry_size);
        uint64_t target = next_word(file, &entry);
        relocations->counts[table.is_plt ? RELOCATION_PLT : table.format]++;
        if (next_word(file, &entry)) /* type 0 does nothing, on every architecture */
            *array_push(HEAP_ANALYSIS, &relocations->targets) = target;
    }
    return relocations->targets.count <= LIMIT_RELOCATIONS ||
           fail_input(error, "more relocations than the limit of %d", LIMIT_RELOCATIONS);
}

static bool add_sections(struct relocations *relocations, const struct elf_file *file,
                         struct error *error)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        const GElf_Shdr *header = &section.header;
        GElf_Word type = header->sh_type;
        if (type == SHT_ANDROID_REL || type == SHT_ANDROID_RELA)
            return fail_input(error, "Android's packed relocations are not supported");
        if (!(header->sh_flags & SHF_ALLOC) ||
            (type != SHT_REL && type != SHT_RELA && type != SHT_RELR))
            continue;
        struct relocation_table table = {
            .format = type == SHT_REL    ? RELOCATION_REL
                      : type == SHT_RELA ? RELOCATION_RELA
                                         : RELOCATION_RELR,
            .is_plt = ends_with(elf_file_section_name(file, &section), "plt"),
            .offset = header->sh_offset,
            .size = header->sh_size,
        };
        if (!add_table(relocations, file, table, error))
            return false;
    }
    return true;
}

static uint64_t offset_of(const struct elf_file *file, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return UINT64_MAX;
}

/* For a file stripped of its section headers too. */
static bool add_dynamic(struct relocations *relocations, const struct elf_file *file,
                        struct error *error)
{
    uint64_t values[DYNAMIC_TAGS] = {0};
    struct cursor cursor = {0};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC &&
            !open_range(file, segment.p_offset, segment.p_filesz, &cursor, error))
            return false;
    for (uint64_t tag; (tag = next_word(file, &cursor)) != DT_NULL;) {
        uint64_t value = next_word(file, &cursor);
        if (tag < DYNAMIC_TAGS)
            values[tag] = value;
    }

    /* Some linkers count the PLT's relocations in the main table's size as well. */
    bool is_rela = values[DT_PLTREL] == DT_RELA;
    uint64_t *size = &values[is_rela ? DT_RELASZ : DT_RELSZ];
    uint64_t plt_at = values[DT_JMPREL] - values[is_rela ? DT_RELA : DT_REL];
    if (values[DT_PLTRELSZ])
        *size = MIN(*size, plt_at);

    const struct relocation_table tables[] = {
        {RELOCATION_REL, false, offset_of(file, values[DT_REL]), values[DT_RELSZ]},
        {RELOCATION_RELA, false, offset_of(file, values[DT_RELA]), values[DT_RELASZ]},
        {RELOCATION_RELR, false, offset_of(file, values[DT_RELR]), values[DT_RELRSZ]},
        {is_rela ? RELOCATION_RELA : RELOCATION_REL, true, offset_of(file, values[DT_JMPREL]),
         values[DT_PLTRELSZ]},
    };
    for (size_t i = 0; i < LENGTH(tables); i++)
        if (!add_table(relocations, file, tables[i], error))
            return false;
    return true;
}

bool relocations_read(struct relocations *relocations, const struct elf_file *file,
                      struct error *error)
{
    *relocations = (struct relocations){0};
    bool has_sections = elf_file_next_section(file, &(struct elf_section){0});
    if (!(has_sections ? add_sections : add_dynamic)(relocations, file, error))
        return false;
    sort_by_key(relocations->targets.items, relocations->targets.count, sizeof(uint64_t), NULL);
    return true;
}
