/* An ELF file that may be corrupt, through libelf. */
#pragma once

#include "base/build_id.h"

#include <gelf.h>

/* All zero is closed. */
struct elf_file {
    Elf *elf;
    int fd;
    GElf_Ehdr header;
};

struct elf_section {
    Elf_Scn *handle; /* NULL if there is no such section */
    GElf_Shdr header;
};

/* False, with the file closed, unless `path` is a regular file with an ELF header. */
bool elf_file_open(struct elf_file *file, const char *path);

/* The same for a descriptor, which it takes; -1 fails. */
bool elf_file_adopt(struct elf_file *file, int fd);

void elf_file_close(struct elf_file *file);

/* Gives up the descriptor. What has been read stays until the file is closed. */
void elf_file_stop_reading(struct elf_file *file);

struct elf_section elf_file_section_at(const struct elf_file *file, size_t index);
struct elf_section elf_file_section_named(const struct elf_file *file, const char *name);
struct elf_section elf_file_section_of_type(const struct elf_file *file, GElf_Word type);

/* Steps `section`, zeroed at first, to the next one. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);

/* Never NULL. */
const char *elf_file_section_name(const struct elf_file *file, const struct elf_section *section);

/* NULL for a section that is missing, empty, unreadable or over 1 GiB. */
Elf_Data *elf_section_data(const struct elf_section *section);

struct build_id elf_file_build_id(const struct elf_file *file);
