#include "symbols/elf_symtab.h"

#include "base/text.h"
#include "symbols/plt.h"
#include "symbols/sieve.h"

#include <inttypes.h>

enum {
    SEGMENTS_MAX = 32,
    SIEVED_SYMBOLS = 10000 /* fewer are not worth a second pass */
};

enum store {
    IN_SYMTAB = 1,
    IN_DYNSYM,
    IN_PLT,
    STORES
};

_Static_assert((int)ELF_NAME_MAX == SYMBOL_NAME_MAX, "one buffer serves both");

struct resolver {
    uint64_t address;
    GElf_Word name;
    enum store store; /* 0 if no symbol is there */
    unsigned rank;
};

struct loader {
    const struct elf_file *runtime;
    struct sieve *sieve; /* or NULL */
    bool is_sieving;
    struct table resolvers; /* of IFUNCs */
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

static bool is_usable(const struct elf_file *file, const GElf_Sym *symbol,
                      const struct elf_section *section)
{
    if (!(section->header.sh_flags & SHF_ALLOC))
        return false;
    unsigned type = GELF_ST_TYPE(symbol->st_info),
             visibility = GELF_ST_VISIBILITY(symbol->st_other);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
    const char *name = elf_file_section_name(file, section);
    return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
           (strstr(name, "text") || strstr(name, "data"));
}

/* Of aliases: one that is not weak, then a global one, then the one with fewest underscores. */
static void note_resolver(struct loader *loader, enum store store, const GElf_Sym *symbol)
{
    char name[ELF_NAME_MAX];
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    elf_symbols_name(&loader->stores[store], symbol->st_name, name);
    unsigned rank = (binding == STB_WEAK     ? 1U
                     : binding == STB_GLOBAL ? 3U
                                             : 2U)
                        << 24 |
                    (255 - (unsigned)MIN(strspn(name, "_"), 255)) << 16 | (unsigned)strlen(name);
    struct resolver *resolver = table_put(&loader->resolvers, &symbol->st_value);
    if (rank > resolver->rank)
        *resolver = (struct resolver){symbol->st_value, symbol->st_name, store, rank};
}

static void add_symbol(struct loader *loader, enum store store, GElf_Sym symbol)
{
    const struct elf_symbols *symbols = &loader->stores[store];
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE ||
        is_arm_mapping_symbol(symbols, &symbol))
        return;
    if (symbol.st_shndx != loader->section_index)
        loader->section =
            elf_file_section_at(symbols->file, loader->section_index = symbol.st_shndx);
    const GElf_Shdr *section = &loader->section.header;
    if (!is_usable(symbols->file, &symbol, &loader->section))
        return;
    if (symbols->file->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
        symbol.st_value &= ~(GElf_Addr)1; /* the Thumb bit */
    /* Stretched to the next symbol, as perf 6.1 does, _init would swallow the PLT. */
    char name[ELF_NAME_MAX];
    if (!symbol.st_size && symbol.st_value == section->sh_addr &&
        same_text(elf_symbols_name(symbols, symbol.st_name, name), "_init"))
        symbol.st_size = section->sh_size;

    unsigned binding = GELF_ST_BIND(symbol.st_info);
    uint64_t start = file_offset(loader, symbol.st_value, section);
    if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
        note_resolver(loader, store, &symbol);
    if (loader->is_sieving)
        sieve_note(loader->sieve, start, symbol.st_size);
    if (loader->is_sieving || (loader->sieve && !sieve_keeps(loader->sieve, start)))
        return;
    builder_add(&loader->builder, start, symbol.st_size,
                binding == STB_GLOBAL ? BINDING_GLOBAL
                : binding == STB_WEAK ? BINDING_WEAK
                                      : BINDING_LOCAL,
                store, symbol.st_name);
}

static void add_table(struct loader *loader, enum store store)
{
    struct elf_symbols *symbols = &loader->stores[store];
    GElf_Sym symbol;
    loader->section_index = SHN_UNDEF;
    for (size_t i = 0; i < symbols->count; i++)
        if (elf_symbols_get(symbols, i, &symbol))
            add_symbol(loader, store, symbol);
    if (loader->is_sieving)
        sieve_end_table(loader->sieve);
    else
        builder_settle(&loader->builder);
}

static void add_stub(const struct plt_stub *stub, void *context)
{
    struct loader *loader = context;
    if (stub->name) {
        builder_add(&loader->builder, stub->offset, stub->size, BINDING_GLOBAL, IN_PLT, stub->name);
        return;
    }
    const struct resolver *resolver = table_find(&loader->resolvers, &stub->resolver);
    char name[ELF_NAME_MAX];
    if (resolver)
        elf_symbols_name(&loader->stores[resolver->store], resolver->name, name);
    else
        text_format(name, sizeof name, "offset_0x%" PRIx64, stub->offset);
    text_append(name, sizeof name, "@plt");
    builder_add_named(&loader->builder, stub->offset, stub->size, name);
}

static size_t open_table(struct loader *loader, enum store store, const struct elf_file *file,
                         GElf_Word type)
{
    struct elf_section section = elf_file_section_of_type(file, type);
    elf_symbols_open(&loader->stores[store], file, &section);
    return loader->stores[store].count;
}

struct symtab elf_symtab_load(const struct elf_file *named, const struct elf_file *dynamic,
                              const struct elf_file *runtime, const struct keys *wanted)
{
    struct loader loader = {.runtime = runtime,
                            .resolvers = TABLE_OF(HEAP_SYMBOLS, struct resolver, name)};
    loader.builder =
        (struct symtab_builder){.wanted = wanted, .read_name = read_name, .context = &loader};
    read_segments(&loader);
    size_t count = open_table(&loader, IN_SYMTAB, named, SHT_SYMTAB) +
                   open_table(&loader, IN_DYNSYM, dynamic, SHT_DYNSYM);
    struct sieve sieve;
    if (wanted && count > SIEVED_SYMBOLS) {
        sieve = sieve_new(wanted);
        loader.sieve = &sieve;
        loader.is_sieving = true;
        add_table(&loader, IN_SYMTAB);
        add_table(&loader, IN_DYNSYM);
        loader.is_sieving = false;
    }
    add_table(&loader, IN_SYMTAB);
    add_table(&loader, IN_DYNSYM);
    if (loader.sieve)
        sieve_free(loader.sieve);
    open_table(&loader, IN_PLT, runtime, SHT_DYNSYM);
    if (loader.builder.symbols.count)
        plt_visit(runtime, &loader.stores[IN_PLT], add_stub, &loader);
    table_free(&loader.resolvers);
    return builder_finish(&loader.builder);
}
