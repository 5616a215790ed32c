#include "symbols/plt.h"

#include "base/array.h"
#include "base/file.h"
#include "base/sort.h"

enum {
    STUB_BYTES_MAX = 32,
    RELOCATIONS_AT_ONCE = 256
};

#define PLT_BYTES_MAX (64 * MIB)

struct slot {
    uint64_t got_address;
    struct plt_stub stub;
};

struct finder {
    const struct elf_file *file;
    struct elf_symbols *dynamic;
    ARRAY(struct slot) slots;
    plt_visitor *visit;
    void *context;
};

static int64_t signed_bits(uint32_t word, unsigned from, unsigned count)
{
    return (int32_t)(word << (32 - from - count)) >> (32 - count);
}

/* jmp *disp32(%rip), after an endbr64, mold's mov to r11d or a bnd prefix. */
static uint64_t x86_slot(const unsigned char *code, size_t size, uint64_t address)
{
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == 0x41 && code[at + 1] == 0xbb ? 6 : 0;
    at += code[at] == 0xf2;
    int32_t displacement;
    if (at + 6 > size || code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    memcpy(&displacement, code + at + 2, sizeof displacement);
    return address + at + 6 + (uint64_t)displacement;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static uint64_t arm_slot(const unsigned char *code, uint64_t address)
{
    uint32_t words[2];
    memcpy(words, code, sizeof words);
    if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = signed_bits(words[0], 5, 19) * 4 + (words[0] >> 29 & 3);
    return (address & ~(uint64_t)0xfff) + (uint64_t)(pages * 4096) +
           (uint64_t)(words[1] >> 10 & 0xfff) * 8;
}

static void add_slot(struct finder *finder, uint64_t got_address, uint64_t offset, uint64_t size)
{
    if (got_address)
        *array_push(HEAP_SYMBOLS, &finder->slots) =
            (struct slot){got_address, {offset, size, 0, 0}};
}

static void decode_stubs(struct finder *finder, const char *name)
{
    GElf_Shdr section = elf_file_section_named(finder->file, name).header;
    if (section.sh_type != SHT_PROGBITS || section.sh_size > PLT_BYTES_MAX)
        return;
    unsigned char *code = heap_alloc_zeroed(HEAP_SYMBOLS, section.sh_size + STUB_BYTES_MAX);
    file_read_at(finder->file->fd, code, section.sh_size, section.sh_offset);
    bool is_arm = finder->file->header.e_machine == EM_AARCH64;
    /* Stubs that only jump may take 8 bytes. One that pushes nothing starts with its jump. */
    bool is_dense = !is_arm && !same_text(name, ".plt") && code[0] == 0xff && code[8] == 0xff &&
                    code[9] == 0x25;
    uint64_t size = is_dense || section.sh_entsize == 8 || section.sh_size == 8 ? 8 : 16;
    for (uint64_t at = 0; at + size <= section.sh_size; at += is_arm ? 4 : size)
        add_slot(finder,
                 is_arm ? arm_slot(code + at, section.sh_addr + at)
                        : x86_slot(code + at, size, section.sh_addr + at),
                 section.sh_offset + at, size);
    heap_free(HEAP_SYMBOLS, code, section.sh_size + STUB_BYTES_MAX);
}

static void name_stub(struct finder *finder, struct plt_stub stub, uint64_t symbol_index,
                      uint64_t addend)
{
    GElf_Sym symbol;
    if (symbol_index && !elf_symbols_get(finder->dynamic, symbol_index, &symbol))
        return;
    stub.name = symbol_index ? symbol.st_name : 0;
    stub.resolver = symbol_index ? 0 : addend;
    finder->visit(&stub, finder->context);
}

/* In pieces, because a large program's .rela.dyn takes megabytes. */
static void match_relocations(struct finder *finder, const GElf_Shdr *section)
{
    struct keys slots = {finder->slots.items, finder->slots.count, sizeof(struct slot)};
    Elf64_Rela some[RELOCATIONS_AT_ONCE];
    for (uint64_t at = 0; at < section->sh_size; at += sizeof some) {
        ssize_t got = file_read_at(finder->file->fd, some, MIN(sizeof some, section->sh_size - at),
                                   section->sh_offset + at);
        if (got <= 0)
            return;
        for (const Elf64_Rela *entry = some; entry < some + (size_t)got / sizeof *some; entry++) {
            if (entry->r_offset < keys_at(&slots, 0))
                continue;
            for (size_t i = keys_below(&slots, entry->r_offset);
                 i < slots.count && keys_at(&slots, i) == entry->r_offset; i++)
                name_stub(finder, finder->slots.items[i].stub, ELF64_R_SYM(entry->r_info),
                          (uint64_t)entry->r_addend);
        }
    }
}

/* With IBT, .plt keeps only the stubs for a first call: they push their relocation's index. */
static void name_lazy_stubs(struct finder *finder)
{
    GElf_Shdr plt = elf_file_section_named(finder->file, ".plt").header,
              table = elf_file_section_named(finder->file, ".rela.plt").header;
    unsigned char code[9];
    uint32_t index;
    Elf64_Rela entry;
    for (uint64_t at = 16;
         at < MIN(plt.sh_size, PLT_BYTES_MAX) &&
         file_read_at(finder->file->fd, code, sizeof code, plt.sh_offset + at) == sizeof code &&
         memcmp(code, "\xf3\x0f\x1e\xfa\x68", 5) == 0;
         at += 16) {
        memcpy(&index, code + 5, sizeof index);
        if (index < table.sh_size / sizeof entry &&
            file_read_at(finder->file->fd, &entry, sizeof entry,
                         table.sh_offset + index * sizeof entry) == sizeof entry)
            name_stub(finder, (struct plt_stub){plt.sh_offset + at, 16, 0, 0},
                      ELF64_R_SYM(entry.r_info), (uint64_t)entry.r_addend);
    }
}

static void find_by_code(struct finder *finder)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < LENGTH(sections); i++)
        decode_stubs(finder, sections[i]);
    sort_by_key(finder->slots.items, finder->slots.count, sizeof(struct slot), NULL);
    for (struct elf_section section = {0};
         finder->slots.count && elf_file_next_section(finder->file, &section);)
        if (section.header.sh_type == SHT_RELA && section.header.sh_flags & SHF_ALLOC)
            match_relocations(finder, &section.header);
    if (finder->file->header.e_machine == EM_X86_64)
        name_lazy_stubs(finder);
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel narrow;
    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation);
    if (!gelf_getrel(data, index, &narrow))
        return false;
    *relocation = (GElf_Rela){narrow.r_offset, narrow.r_info, 0};
    return true;
}

/* Elsewhere, GNU ld's layout: a header, then the stubs in the order of their GOT entries. */
static void find_by_position(struct finder *finder, uint64_t header_size, uint64_t stub_size)
{
    const struct elf_file *file = finder->file;
    GElf_Shdr plt = elf_file_section_named(file, ".plt").header;
    struct elf_section table = elf_file_section_named(file, ".rela.plt");
    if (!table.handle)
        table = elf_file_section_named(file, ".rel.plt");
    Elf_Data *data = elf_section_data(&table);
    ARRAY(GElf_Rela) entries = {0};
    GElf_Rela entry;
    for (int i = 0; data && read_relocation(data, i, &entry); i++)
        *array_push(HEAP_SYMBOLS, &entries) = entry;
    sort_by_key(entries.items, entries.count, sizeof entry, NULL);
    /* Any other size is another linker's layout, and no name is better than a wrong one. */
    for (size_t i = 0; header_size + entries.count * stub_size == plt.sh_size && i < entries.count;
         i++)
        name_stub(finder,
                  (struct plt_stub){plt.sh_offset + header_size + i * stub_size, stub_size, 0, 0},
                  GELF_R_SYM(entries.items[i].r_info), 0);
    array_free(HEAP_SYMBOLS, &entries);
}

void plt_visit(const struct elf_file *file, struct elf_symbols *dynamic, plt_visitor *visit,
               void *context)
{
    struct finder finder = {file, dynamic, .visit = visit, .context = context};
    GElf_Half machine = file->header.e_machine;
    const unsigned char *ident = file->header.e_ident;
    if ((machine == EM_X86_64 || machine == EM_AARCH64) && ident[EI_CLASS] == ELFCLASS64 &&
        ident[EI_DATA] == ELFDATA2LSB)
        find_by_code(&finder);
    else if (machine == EM_ARM)
        find_by_position(&finder, 20, 12);
    else if (machine == EM_386 || machine == EM_RISCV)
        find_by_position(&finder, machine == EM_386 ? 16 : 32, 16);
    array_free(HEAP_SYMBOLS, &finder.slots);
}
