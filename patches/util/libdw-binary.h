/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef __PERF_LIBDW_BINARY_H
#define __PERF_LIBDW_BINARY_H

#include <linux/compiler.h>
#include <stdbool.h>

struct dso;

#ifdef HAVE_LIBDW_SUPPORT
#include <elfutils/libdwfl.h>

/*
 * Adds a binary to a session as dwfl_report_elf() would, but through a handle
 * that all sessions share. The session's find_elf callback must be
 * libdw_binary__find_elf(), which is called before this returns and never again.
 */
Dwfl_Module *libdw_binary__report(Dwfl *dwfl, struct dso *dso, const char *path, Dwarf_Addr base);
int libdw_binary__find_elf(Dwfl_Module *mod, void **userdata, const char *name, Dwarf_Addr base,
			   char **path, Elf **elf);

/*
 * Whether the dso's symsrc file may have rules that the module's own file lacks.
 * @path is what libdwfl knows of the latter. Call with the dso locked.
 */
bool libdw_binary__needs_debug_file(const struct dso *dso, const char *path);

void dso__free_libdw_binary(struct dso *dso);
#else
static inline void dso__free_libdw_binary(struct dso *dso __maybe_unused)
{
}
#endif

#endif /* __PERF_LIBDW_BINARY_H */
