#include "symbols/elf_symtab.h"

#include "symbols/elf_symbols.h"

enum {
    SEGMENTS_MAX = 32
};

enum store {
    IN_SYMTAB = 1,
    IN_DYNSYM,
    IN_PLT,
    STORES
};

_Static_assert((int)ELF_NAME_MAX == SYMBOL_NAME_MAX, "one buffer serves both");

struct loader {
    const struct elf_file *named, *runtime;
    struct symtab_builder builder;
    struct elf_symbols stores[STORES];
    struct elf_section section; /* of the latest symbol */
    size_t section_index;
    GElf_Phdr segments[SEGMENTS_MAX];
    size_t segment_count;
};

static void read_segments(struct loader *loader)
{
    GElf_Phdr segment;
    for (int i = 0;
         loader->segment_count < SEGMENTS_MAX && gelf_getphdr(loader->runtime->elf, i, &segment);
         i++)
        if (segment.p_type == PT_LOAD)
            loader->segments[loader->segment_count++] = segment;
}

static uint64_t file_offset(const struct loader *loader, uint64_t address, const GElf_Shdr *section)
{
    for (size_t i = 0; i < loader->segment_count; i++) {
        const GElf_Phdr *segment = &loader->segments[i];
        if (address - segment->p_vaddr < MAX(segment->p_memsz, segment->p_filesz))
            return address - segment->p_vaddr + segment->p_offset;
    }
    return address - section->sh_addr + section->sh_offset;
}

static const char *read_name(void *context, const struct raw_symbol *symbol,
                             char name[SYMBOL_NAME_MAX])
{
    const struct loader *loader = context;
    /* A slot without a symbol calls whatever an IFUNC resolver chose. */
    if (symbol->store == IN_PLT && !symbol->name)
        return "*ABS*@plt";
    elf_symbols_name(&loader->stores[symbol->store], symbol->name, name);
    if (symbol->store == IN_PLT)
        memcpy(name + strnlen(name, SYMBOL_NAME_MAX - sizeof "@plt"), "@plt", sizeof "@plt");
    return name;
}

static bool is_arm_mapping_symbol(const struct elf_symbols *symbols, const GElf_Sym *symbol)
{
    GElf_Half machine = symbols->file->header.e_machine;
    char name[ELF_NAME_MAX];
    return (machine == EM_ARM || machine == EM_AARCH64) &&
           GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE &&
           *elf_symbols_name(symbols, symbol->st_name, name) == '$' && name[1] &&
           strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

static bool is_usable(const struct loader *loader, const GElf_Sym *symbol,
                      const struct elf_section *section)
{
    if (!(section->header.sh_flags & SHF_ALLOC))
        return false;
    unsigned type = GELF_ST_TYPE(symbol->st_info),
             visibility = GELF_ST_VISIBILITY(symbol->st_other);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
    const char *name = elf_file_section_name(loader->named, section);
    return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
           (strstr(name, "text") || strstr(name, "data"));
}

static void add_symbol(struct loader *loader, enum store store, GElf_Sym symbol)
{
    const struct elf_symbols *symbols = &loader->stores[store];
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE ||
        is_arm_mapping_symbol(symbols, &symbol))
        return;
    if (symbol.st_shndx != loader->section_index)
        loader->section =
            elf_file_section_at(loader->named, loader->section_index = symbol.st_shndx);
    const GElf_Shdr *section = &loader->section.header;
    if (!is_usable(loader, &symbol, &loader->section))
        return;
    if (loader->named->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
        symbol.st_value &= ~(GElf_Addr)1; /* the Thumb bit */
    /* Stretched to the next symbol, as perf 6.1 does, _init would swallow the PLT. */
    char name[ELF_NAME_MAX];
    if (!symbol.st_size && symbol.st_value == section->sh_addr &&
        same_text(elf_symbols_name(symbols, symbol.st_name, name), "_init"))
        symbol.st_size = section->sh_size;

    unsigned binding = GELF_ST_BIND(symbol.st_info);
    builder_add(&loader->builder, file_offset(loader, symbol.st_value, section), symbol.st_size,
                binding == STB_GLOBAL ? BINDING_GLOBAL
                : binding == STB_WEAK ? BINDING_WEAK
                                      : BINDING_LOCAL,
                store, symbol.st_name);
}

static void add_table(struct loader *loader, enum store store, GElf_Word type)
{
    struct elf_section section = elf_file_section_of_type(loader->named, type);
    struct elf_symbols *symbols = &loader->stores[store];
    elf_symbols_open(symbols, loader->named, &section);
    GElf_Sym symbol;
    for (size_t i = 0; i < symbols->count; i++)
        if (elf_symbols_get(symbols, i, &symbol))
            add_symbol(loader, store, symbol);
    builder_settle(&loader->builder);
}

struct plt_slot {
    uint64_t got_address;
    GElf_Word name;
};

static bool read_relocation(Elf_Data *data, int index, GElf_Rel *relocation)
{
    GElf_Rela wide;
    if (data->d_type != ELF_T_RELA)
        return gelf_getrel(data, index, relocation);
    if (!gelf_getrela(data, index, &wide))
        return false;
    *relocation = (GElf_Rel){wide.r_offset, wide.r_info};
    return true;
}

static void name_stubs(struct loader *loader, const char *section_name, uint64_t header_size,
                       uint64_t stub_size, const struct plt_slot *slots, size_t count)
{
    GElf_Shdr section = elf_file_section_named(loader->runtime, section_name).header;
    for (size_t i = 0; i < count && header_size + (i + 1) * stub_size <= section.sh_size; i++)
        builder_add(&loader->builder, section.sh_offset + header_size + i * stub_size, stub_size,
                    BINDING_GLOBAL, IN_PLT, slots[i].name);
}

static void add_plt(struct loader *loader)
{
    const struct elf_file *file = loader->runtime;
    uint64_t header_size = 16, stub_size = 16;
    if (file->header.e_machine == EM_ARM) {
        header_size = 20;
        stub_size = 12;
    } else if (file->header.e_machine == EM_AARCH64 || file->header.e_machine == EM_RISCV) {
        header_size = 32;
    } else if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_386) {
        return;
    }

    struct elf_section relocations = elf_file_section_named(file, ".rela.plt");
    if (!relocations.handle)
        relocations = elf_file_section_named(file, ".rel.plt");
    struct elf_section dynamic = elf_file_section_of_type(file, SHT_DYNSYM);
    struct elf_symbols *symbols = &loader->stores[IN_PLT];
    elf_symbols_open(symbols, file, &dynamic);
    Elf_Data *data = symbols->count ? elf_section_data(&relocations) : NULL;

    ARRAY(struct plt_slot) slots = {0};
    GElf_Rel relocation;
    GElf_Sym symbol;
    for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
        bool is_named = elf_symbols_get(symbols, GELF_R_SYM(relocation.r_info), &symbol);
        *array_push(HEAP_SYMBOLS, &slots) =
            (struct plt_slot){relocation.r_offset, is_named ? symbol.st_name : 0};
    }
    /* Stubs lie in the order of their GOT entries, which the relocations need not keep. */
    sort_by_key(slots.items, slots.count, sizeof *slots.items, NULL);
    name_stubs(loader, ".plt", header_size, stub_size, slots.items, slots.count);
    name_stubs(loader, ".plt.sec", 0, stub_size, slots.items, slots.count);
    array_free(HEAP_SYMBOLS, &slots);
}

struct symtab elf_symtab_load(const struct elf_file *named, const struct elf_file *runtime,
                              const struct keys *wanted)
{
    struct loader loader = {.named = named, .runtime = runtime};
    loader.builder =
        (struct symtab_builder){.wanted = wanted, .read_name = read_name, .context = &loader};
    read_segments(&loader);
    add_table(&loader, IN_SYMTAB, SHT_SYMTAB);
    add_table(&loader, IN_DYNSYM, SHT_DYNSYM);
    if (loader.builder.symbols.count)
        add_plt(&loader);
    return builder_finish(&loader.builder);
}
