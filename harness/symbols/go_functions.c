#include "symbols/go_functions.h"

#include "base/cursor.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* The words of the header. The last five are offsets in the table. */
enum {
    FUNCTION_COUNT,
    FILE_COUNT,
    TEXT_START,
    NAMES_AT,
    UNITS_AT,
    FILES_AT,
    PROGRAMS_AT,
    FUNCTIONS_AT,
    HEADER_WORDS
};

static struct cursor from(struct cursor table, uint64_t offset)
{
    cursor_take(&table, offset);
    table.left = table.overrun ? 0 : table.left;
    return table;
}

static struct elf_section table_section(const struct elf_file *file)
{
    struct elf_section section = elf_file_section_named(file, ".gopclntab");
    return section.handle ? section : elf_file_section_named(file, ".data.rel.ro.gopclntab");
}

bool go_functions_are_in(const struct elf_file *file)
{
    return table_section(file).handle;
}

struct symtab go_functions_load(const struct elf_file *file, const struct keys *wanted)
{
    struct elf_section section = table_section(file);
    Elf_Data *data = elf_section_data(&section);
    if (!data)
        return (struct symtab){0};
    struct cursor table = cursor_over(data->d_buf, data->d_size,
                                      file->header.e_ident[EI_DATA] == ELFDATA2MSB),
                  header = table;
    uint32_t magic = cursor_u32(&header);
    uint64_t words[HEADER_WORDS];
    cursor_u32(&header);
    for (size_t i = 0; i < HEADER_WORDS; i++)
        words[i] = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(&header)
                                                                : cursor_u32(&header);
    if (header.overrun || (magic != MAGIC_1_18 && magic != MAGIC_1_20))
        return (struct symtab){0};

    GElf_Shdr text = elf_file_section_named(file, ".text").header;
    uint64_t first = text.sh_offset + (words[TEXT_START] ? words[TEXT_START] - text.sh_addr : 0);
    struct cursor functions = from(table, words[FUNCTIONS_AT]), index = functions;
    struct symtab_builder builder = {.wanted = wanted};
    /* Each entry has a start and where its record is; one more start ends the last. */
    uint32_t start = cursor_u32(&index);
    for (uint64_t i = 0; i < words[FUNCTION_COUNT] && !index.overrun; i++) {
        struct cursor record = from(functions, (uint64_t)cursor_u32(&index) + sizeof start);
        struct cursor name = from(from(table, words[NAMES_AT]), cursor_u32(&record));
        uint32_t end = cursor_u32(&index);
        const char *plain = cursor_text(&name);
        if (end > start && *plain && !record.overrun)
            builder_add_named(&builder, first + start, end - start, plain);
        start = end;
    }
    return builder_finish(&builder);
}
