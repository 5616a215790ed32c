#include "symbols/go_table.h"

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

enum {
    INDEX_ENTRY_SIZE =
        8, /* a start, and where the function's record is; one more start ends them */
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_STACK_POINTER = 2
};

static struct cursor from(struct cursor table, uint64_t offset)
{
    cursor_take(&table, offset);
    table.left = table.overrun ? 0 : table.left;
    return table;
}

static uint8_t take_byte(struct cursor *cursor)
{
    const unsigned char *byte = cursor_take(cursor, 1);
    return byte ? *byte : 0;
}

static uint32_t take_varint(struct cursor *cursor)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint8_t byte = take_byte(cursor);
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static struct elf_section table_section(const struct elf_file *file)
{
    struct elf_section section = elf_file_section_named(file, ".gopclntab");
    return section.handle ? section : elf_file_section_named(file, ".data.rel.ro.gopclntab");
}

bool go_table_is_in(const struct elf_file *file)
{
    return table_section(file).handle;
}

struct go_table go_table_read(const struct elf_file *file)
{
    struct elf_section section = table_section(file);
    Elf_Data *data = elf_section_data(&section);
    if (!data)
        return (struct go_table){0};
    struct cursor whole = cursor_over(data->d_buf, data->d_size,
                                      file->header.e_ident[EI_DATA] == ELFDATA2MSB),
                  header = whole;
    uint32_t magic = cursor_u32(&header);
    cursor_u16(&header);
    unsigned instruction_size = take_byte(&header);
    take_byte(&header);
    uint64_t words[HEADER_WORDS];
    for (size_t i = 0; i < HEADER_WORDS; i++)
        words[i] = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(&header)
                                                                : cursor_u32(&header);
    if (header.overrun || (magic != MAGIC_1_18 && magic != MAGIC_1_20))
        return (struct go_table){0};

    GElf_Shdr text = elf_file_section_named(file, ".text").header;
    struct cursor functions = from(whole, words[FUNCTIONS_AT]);
    return (struct go_table){
        .count = MIN(words[FUNCTION_COUNT], functions.left / INDEX_ENTRY_SIZE),
        .text_offset = text.sh_offset + (words[TEXT_START] ? words[TEXT_START] - text.sh_addr : 0),
        .names = from(whole, words[NAMES_AT]),
        .programs = from(whole, words[PROGRAMS_AT]),
        .functions = functions,
        .instruction_size = instruction_size,
        .has_start_lines = magic == MAGIC_1_20,
    };
}

struct go_function go_table_at(const struct go_table *table, uint64_t position)
{
    struct cursor index = from(table->functions, position * INDEX_ENTRY_SIZE);
    uint32_t start = cursor_u32(&index);
    struct cursor record = from(table->functions, (uint64_t)cursor_u32(&index) + sizeof start);
    uint32_t end = cursor_u32(&index);

    struct cursor name = from(table->names, cursor_u32(&record));
    cursor_take(&record, 2 * sizeof(uint32_t)); /* the size of its arguments, and a deferred call */
    uint32_t frame_sizes_at = cursor_u32(&record);
    cursor_take(&record,
                (4U + table->has_start_lines) * sizeof(uint32_t) + 1); /* lines, and an id */
    uint8_t flags = take_byte(&record);
    return (struct go_function){
        .start = table->text_offset + start,
        .size = end > start && !record.overrun ? end - start : 0,
        .name = cursor_text(&name),
        .is_outermost = flags & FLAG_TOP_FRAME,
        .switches_stacks = flags & FLAG_WRITES_STACK_POINTER,
        .frame_sizes = frame_sizes_at ? from(table->programs, frame_sizes_at) : (struct cursor){0},
    };
}

bool go_table_find(const struct go_table *table, uint64_t offset, struct go_function *function)
{
    for (uint64_t low = 0, high = table->count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        *function = go_table_at(table, middle);
        if (offset - function->start < function->size)
            return true;
        if (offset < function->start)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

/* The program is pairs of a change of the value, zigzag-coded, and how far the result holds. */
int32_t go_frame_size_at(const struct go_table *table, const struct go_function *function,
                         uint64_t offset)
{
    struct cursor program = function->frame_sizes;
    uint32_t size = UINT32_MAX;
    uint64_t end = function->start;
    for (uint32_t change; (change = take_varint(&program));) {
        size += change & 1 ? ~(change >> 1) : change >> 1;
        end += (uint64_t)take_varint(&program) * table->instruction_size;
        if (offset < end)
            return (int32_t)size;
    }
    return -1;
}
