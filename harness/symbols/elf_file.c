#include "symbols/elf_file.h"

#include "base/file.h"

#define LIMIT_SECTION_BYTES GIB

bool elf_file_adopt(struct elf_file *file, int fd)
{
    elf_version(EV_CURRENT);
    /* Read, not mapped: that keeps the memory in the count, and a shrinking file harmless. */
    *file = (struct elf_file){.elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL), .fd = fd};
    if (file->elf && elf_kind(file->elf) == ELF_K_ELF && gelf_getehdr(file->elf, &file->header))
        return true;
    elf_end(file->elf);
    file_close(fd);
    *file = (struct elf_file){0};
    return false;
}

bool elf_file_open(struct elf_file *file, const char *path)
{
    return elf_file_adopt(file, file_open_regular(path));
}

void elf_file_close(struct elf_file *file)
{
    if (!file->elf)
        return;
    elf_end(file->elf);
    file_close(file->fd);
    *file = (struct elf_file){0};
}

void elf_file_stop_reading(struct elf_file *file)
{
    if (!file->elf)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    file_close(file->fd);
    file->fd = -1;
}

static struct elf_section section_of(Elf_Scn *handle)
{
    struct elf_section section = {.handle = handle};
    return handle && gelf_getshdr(handle, &section.header) ? section : (struct elf_section){0};
}

struct elf_section elf_file_section_at(const struct elf_file *file, size_t index)
{
    return section_of(elf_getscn(file->elf, index));
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
    *section = section_of(elf_nextscn(file->elf, section->handle));
    return section->handle;
}

const char *elf_file_section_name(const struct elf_file *file, const struct elf_section *section)
{
    size_t names;
    const char *name = elf_getshdrstrndx(file->elf, &names) == 0
                           ? elf_strptr(file->elf, names, section->header.sh_name)
                           : NULL;
    return name ? name : "";
}

struct elf_section elf_file_section_named(const struct elf_file *file, const char *name)
{
    struct elf_section section = {0};
    while (elf_file_next_section(file, &section) &&
           !same_text(elf_file_section_name(file, &section), name))
        ;
    return section;
}

struct elf_section elf_file_section_of_type(const struct elf_file *file, GElf_Word type)
{
    struct elf_section section = {0};
    while (elf_file_next_section(file, &section) && section.header.sh_type != type)
        ;
    return section;
}

Elf_Data *elf_section_data(const struct elf_section *section)
{
    if (!section->handle || section->header.sh_size > LIMIT_SECTION_BYTES)
        return NULL;
    Elf_Data *data = elf_getdata(section->handle, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
    struct elf_section section = {0};
    struct build_id id = {0};
    while (!id.size && elf_file_next_section(file, &section)) {
        /* libelf has put the notes' headers in our byte order. */
        Elf_Data *data = section.header.sh_type == SHT_NOTE ? elf_section_data(&section) : NULL;
        if (data)
            id = build_id_in_notes(data->d_buf, data->d_size, false);
    }
    return id;
}
