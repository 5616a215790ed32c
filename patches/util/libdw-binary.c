// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One ELF handle for each dso, lent to the unwinder's sessions of all processes. */
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/zalloc.h>
#include "dso.h"
#include "libdw-binary.h"
#include "symbol.h"

/* As libdwfl opens files: it unpacks sections in place. */
#define ELF_COMMAND ELF_C_READ_MMAP_PRIVATE

struct libdw_binary {
	Elf		*elf;
	/* The addresses of its loaded segments, as linked. */
	Dwarf_Addr	start, end;
	bool		is_movable;
	bool		debug_file_checked;
	bool		has_debug_frame;
	char		path[];
};

/* The handle holds no descriptor. */
static Elf *elf__open(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf;

	if (fd < 0)
		return NULL;

	elf = elf_begin(fd, ELF_COMMAND, NULL);
	if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD))) {
		elf_end(elf);
		elf = NULL;
	}
	close(fd);
	return elf;
}

static bool libdw_binary__find_extent(struct libdw_binary *binary)
{
	bool found = false;
	GElf_Ehdr ehdr;
	GElf_Phdr phdr;

	if (!gelf_getehdr(binary->elf, &ehdr) || (ehdr.e_type != ET_DYN && ehdr.e_type != ET_EXEC))
		return false;

	binary->is_movable = ehdr.e_type == ET_DYN;
	for (int i = 0; gelf_getphdr(binary->elf, i, &phdr); i++) {
		if (phdr.p_type != PT_LOAD)
			continue;
		if (!found)
			binary->start = phdr.p_vaddr & -phdr.p_align;
		binary->end = phdr.p_vaddr + phdr.p_memsz;
		found = true;
	}
	return found;
}

static void libdw_binary__delete(struct libdw_binary *binary)
{
	if (binary)
		elf_end(binary->elf);
	free(binary);
}

static struct libdw_binary *libdw_binary__new(const char *path)
{
	size_t path_size = strlen(path) + 1;
	struct libdw_binary *binary = zalloc(sizeof(*binary) + path_size);

	if (!binary)
		return NULL;

	memcpy(binary->path, path, path_size);
	binary->elf = elf__open(path);
	if (binary->elf && libdw_binary__find_extent(binary))
		return binary;

	libdw_binary__delete(binary);
	return NULL;
}

void dso__free_libdw_binary(struct dso *dso)
{
	libdw_binary__delete(RC_CHK_ACCESS(dso)->libdw_binary);
	RC_CHK_ACCESS(dso)->libdw_binary = NULL;
}

Dwfl_Module *libdw_binary__report(Dwfl *dwfl, struct dso *dso, const char *path, Dwarf_Addr base)
{
	struct libdw_binary *binary = RC_CHK_ACCESS(dso)->libdw_binary ?: libdw_binary__new(path);
	Dwfl_Module *mod;
	void **userdata;
	GElf_Addr bias;

	RC_CHK_ACCESS(dso)->libdw_binary = binary;
	/* libdwfl knows more kinds of file, and says why it cannot read one. */
	if (!binary || strcmp(binary->path, path))
		return dwfl_report_elf(dwfl, dso__short_name(dso), path, -1, base, false);

	if (!binary->is_movable)
		base = binary->start;
	mod = dwfl_report_module(dwfl, dso__short_name(dso), base,
				 base + binary->end - binary->start);
	if (!mod)
		return NULL;

	/* As in dwfl_report_elf(), a second file cannot take a module's place. */
	dwfl_module_info(mod, &userdata, NULL, NULL, NULL, NULL, NULL, NULL);
	if (*userdata)
		return NULL;

	/* Now, because the caller gives the module to any dso that takes its address. */
	*userdata = dso;
	return dwfl_module_getelf(mod, &bias) ? mod : NULL;
}

int libdw_binary__find_elf(Dwfl_Module *mod __maybe_unused, void **userdata,
			   const char *name __maybe_unused, Dwarf_Addr base __maybe_unused,
			   char **path, Elf **elf)
{
	struct dso *dso = *userdata;
	struct libdw_binary *binary = RC_CHK_ACCESS(dso)->libdw_binary;

	*path = strdup(binary->path);
	*elf = elf_begin(-1, ELF_COMMAND, binary->elf);
	return -1;
}

static bool file__may_have_debug_frame(const char *path)
{
	Elf *elf = elf__open(path);
	bool found = true;
	GElf_Ehdr ehdr;
	GElf_Shdr shdr;

	if (elf && gelf_getehdr(elf, &ehdr))
		found = elf_section_by_name(elf, &ehdr, &shdr, ".debug_frame", NULL) ||
			elf_section_by_name(elf, &ehdr, &shdr, ".zdebug_frame", NULL);
	elf_end(elf);
	return found;
}

bool libdw_binary__needs_debug_file(const struct dso *dso, const char *path)
{
	struct libdw_binary *binary = RC_CHK_ACCESS(dso)->libdw_binary;

	if (path && !strcmp(path, dso__symsrc_filename(dso)))
		return false;
	if (!binary)
		return true;

	if (!binary->debug_file_checked) {
		binary->has_debug_frame = file__may_have_debug_frame(dso__symsrc_filename(dso));
		binary->debug_file_checked = true;
	}
	return binary->has_debug_frame;
}
