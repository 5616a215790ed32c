#include "symbols/elf_symbols.h"

#include "base/file.h"

#include <sys/stat.h>

#define LIMIT_SYMBOLS (1U << 25)

enum {
    USUAL_NAME_MAX = 128
};

static size_t entry_size(const struct elf_file *file)
{
    return gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
}

static bool is_stored(const struct elf_file *file, const GElf_Shdr *section)
{
    struct stat status;
    return section->sh_type != SHT_NOBITS && !(section->sh_flags & SHF_COMPRESSED) &&
           fstat(file->fd, &status) == 0 &&
           add_saturating(section->sh_offset, section->sh_size) <= (uint64_t)status.st_size;
}

void elf_symbols_open(struct elf_symbols *symbols, const struct elf_file *file,
                      const struct elf_section *section)
{
    GElf_Shdr strings = elf_file_section_at(file, section->header.sh_link).header;
    size_t count = section->header.sh_size / entry_size(file);
    *symbols = (struct elf_symbols){
        .file = file,
        .count =
            count <= LIMIT_SYMBOLS && is_stored(file, &section->header) && is_stored(file, &strings)
                ? count
                : 0,
        .offset = section->header.sh_offset,
        .strings_offset = strings.sh_offset,
        .strings_size = strings.sh_size,
    };
}

static void fill(struct elf_symbols *symbols, size_t first)
{
    const struct elf_file *file = symbols->file;
    size_t size = entry_size(file), count = MIN(ELF_SYMBOLS_AT_ONCE, symbols->count - first);
    Elf32_Sym narrow[ELF_SYMBOLS_AT_ONCE];
    bool is_narrow = size == sizeof *narrow;
    Elf_Data data = {.d_buf = is_narrow ? (void *)narrow : symbols->buffer,
                     .d_type = ELF_T_SYM,
                     .d_version = EV_CURRENT,
                     .d_size = count * size};
    bool read = file_read_at(file->fd, data.d_buf, data.d_size, symbols->offset + first * size) ==
                    (ssize_t)data.d_size &&
                gelf_xlatetom(file->elf, &data, &data, file->header.e_ident[EI_DATA]);
    symbols->first_held = first;
    symbols->held = read ? count : 0;
    for (size_t i = 0; is_narrow && i < symbols->held; i++)
        symbols->buffer[i] = (GElf_Sym){narrow[i].st_name,  narrow[i].st_info,  narrow[i].st_other,
                                        narrow[i].st_shndx, narrow[i].st_value, narrow[i].st_size};
}

bool elf_symbols_get(struct elf_symbols *symbols, size_t index, GElf_Sym *symbol)
{
    if (index < symbols->count && index - symbols->first_held >= symbols->held)
        fill(symbols, index);
    if (index - symbols->first_held >= symbols->held)
        return false;
    *symbol = symbols->buffer[index - symbols->first_held];
    return symbol->st_name && symbol->st_name < symbols->strings_size;
}

char *elf_symbols_name(const struct elf_symbols *symbols, GElf_Word st_name,
                       char name[ELF_NAME_MAX])
{
    static const size_t tries[] = {USUAL_NAME_MAX, ELF_NAME_MAX - 1};
    for (size_t i = 0; i < LENGTH(tries); i++) {
        ssize_t got =
            file_read_at(symbols->file->fd, name, MIN(tries[i], symbols->strings_size - st_name),
                         symbols->strings_offset + st_name);
        name[MAX(got, 0)] = '\0';
        if (strlen(name) < tries[i])
            break;
    }
    return name;
}
