#include "symbols/elf_symtab.h"

#include "base/sort.h"

enum {
    SEGMENTS_MAX = 32
};

struct loader {
    const struct elf_file *named, *runtime;
    struct symtab_builder builder;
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

static bool is_arm_mapping_symbol(const struct loader *loader, const char *name)
{
    GElf_Half machine = loader->named->header.e_machine;
    return (machine == EM_ARM || machine == EM_AARCH64) && name[0] == '$' && name[1] &&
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

static void add_symbol(struct loader *loader, GElf_Sym symbol, const char *name)
{
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE ||
        is_arm_mapping_symbol(loader, name))
        return;
    struct elf_section section = elf_file_section_at(loader->named, symbol.st_shndx);
    if (!is_usable(loader, &symbol, &section))
        return;
    if (loader->named->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
        symbol.st_value &= ~(GElf_Addr)1; /* the Thumb bit */
    /* Stretched to the next symbol, as perf 6.1 does, _init would swallow the PLT. */
    if (!symbol.st_size && symbol.st_value == section.header.sh_addr && same_text(name, "_init"))
        symbol.st_size = section.header.sh_size;

    unsigned binding = GELF_ST_BIND(symbol.st_info);
    builder_add(&loader->builder, file_offset(loader, symbol.st_value, &section.header),
                symbol.st_size,
                binding == STB_GLOBAL ? BINDING_GLOBAL
                : binding == STB_WEAK ? BINDING_WEAK
                                      : BINDING_LOCAL,
                name);
}

static void add_table(struct loader *loader, GElf_Word type)
{
    struct elf_section section = elf_file_section_of_type(loader->named, type);
    struct elf_symbols symbols = elf_file_symbols(loader->named, &section);
    GElf_Sym symbol;
    for (size_t i = 0; i < symbols.count; i++) {
        const char *name = elf_symbols_get(&symbols, i, &symbol);
        if (name)
            add_symbol(loader, symbol, name);
    }
    builder_settle(&loader->builder);
}

struct plt_slot {
    uint64_t got_address;
    const char *name;
};

static int by_got_address(const void *a, const void *b, void *context)
{
    (void)context;
    return ORDER(((const struct plt_slot *)a)->got_address,
                 ((const struct plt_slot *)b)->got_address);
}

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

static const char *plt_name(struct loader *loader, const char *target)
{
    /* A slot without a symbol calls whatever an IFUNC resolver chose. */
    target = target ? target : "*ABS*";
    size_t length = strnlen(target, SYMBOL_NAME_MAX - sizeof "@plt");
    char *name = builder_name_space(&loader->builder, length + sizeof "@plt");
    memcpy(mempcpy(name, target, length), "@plt", sizeof "@plt");
    return name;
}

static void name_stubs(struct loader *loader, const char *section_name, uint64_t header_size,
                       uint64_t stub_size, const struct plt_slot *slots, size_t count)
{
    GElf_Shdr section = elf_file_section_named(loader->runtime, section_name).header;
    for (size_t i = 0; i < count && header_size + (i + 1) * stub_size <= section.sh_size; i++)
        builder_add(&loader->builder, section.sh_offset + header_size + i * stub_size, stub_size,
                    BINDING_GLOBAL, slots[i].name);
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
    struct elf_symbols symbols = elf_file_symbols(file, &dynamic);
    Elf_Data *data = symbols.count ? elf_section_data(&relocations) : NULL;

    ARRAY(struct plt_slot) slots = {0};
    GElf_Rel relocation;
    GElf_Sym symbol;
    for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
        const char *target = elf_symbols_get(&symbols, GELF_R_SYM(relocation.r_info), &symbol);
        *array_push(HEAP_SYMBOLS, &slots) =
            (struct plt_slot){relocation.r_offset, plt_name(loader, target)};
    }
    /* Stubs lie in the order of their GOT entries, which the relocations need not keep. */
    sort(slots.items, slots.count, sizeof *slots.items, by_got_address, NULL);
    name_stubs(loader, ".plt", header_size, stub_size, slots.items, slots.count);
    name_stubs(loader, ".plt.sec", 0, stub_size, slots.items, slots.count);
    array_free(HEAP_SYMBOLS, &slots);
}

struct symtab elf_symtab_load(const struct elf_file *named, const struct elf_file *runtime,
                              const struct wanted *wanted)
{
    struct loader loader = {.named = named, .runtime = runtime};
    read_segments(&loader);
    add_table(&loader, SHT_SYMTAB);
    add_table(&loader, SHT_DYNSYM);
    if (loader.builder.symbols.count)
        add_plt(&loader);
    return builder_finish(&loader.builder, wanted);
}
