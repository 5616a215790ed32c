/*
 * A plug-in opened with RTLD_DEEPBIND looks in its own libraries first, and so would find libc's
 * malloc before the probe's. So libc's symbols are rewritten, in memory, to stand for the probe's.
 */
#include "allocators/probe/deepbind.h"

#include "allocators/probe/modules.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <unistd.h>

static const char *const redirected[] = {"malloc",         "calloc",   "realloc",
                                         "free",           "memalign", "aligned_alloc",
                                         "posix_memalign", "valloc",   "pvalloc"};

struct symbol_table {
    ElfW(Addr) base;
    ElfW(Sym) * first, *end;
    int protection;
};

// NOLINTBEGIN(*-int-to-ptr)

/* Linkers put the strings right after the symbols, whose number nothing else states simply. */
static void read_dynamic(struct symbol_table *table, const ElfW(Dyn) * entry)
{
    for (; entry->d_tag != DT_NULL; entry++) {
        ElfW(Addr) address =
            entry->d_un.d_ptr + (entry->d_un.d_ptr < table->base ? table->base : 0);
        if (entry->d_tag == DT_SYMTAB)
            table->first = (ElfW(Sym) *)address;
        else if (entry->d_tag == DT_STRTAB)
            table->end = (ElfW(Sym) *)address;
    }
}

static int find_table(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct symbol_table *table = context;
    if (!same_text(base_name(info->dlpi_name), LIBC_SO))
        return 0;
    table->base = info->dlpi_addr;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_DYNAMIC)
            read_dynamic(table, (const ElfW(Dyn) *)(table->base + segment->p_vaddr));
        else if (segment->p_type == PT_LOAD && !table->protection)
            table->protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return 1;
}

static bool protect(const struct symbol_table *table, int protection)
{
    uintptr_t start = (uintptr_t)table->first & ~((uintptr_t)getpagesize() - 1);
    madvise((void *)start, (uintptr_t)table->end - start, ADVICE_OF_PROBE);
    return mprotect((void *)start, (uintptr_t)table->end - start, protection) == 0;
}

// NOLINTEND(*-int-to-ptr)

void deepbind_redirect(void)
{
    struct symbol_table table = {0};
    dl_iterate_phdr(find_table, &table);
    void *libc = dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);
    if (!libc || table.first >= table.end || !protect(&table, table.protection | PROT_WRITE))
        return;
    ElfW(Addr) from[LENGTH(redirected)], to[LENGTH(redirected)];
    for (size_t i = 0; i < LENGTH(redirected); i++) {
        from[i] = (uintptr_t)dlsym(libc, redirected[i]) - table.base;
        to[i] = (uintptr_t)dlsym(RTLD_DEFAULT, redirected[i]);
        /* A program's own wrapper may well look the real one up, and must not find itself. */
        to[i] = range_has(modules_range_of(redirected), to[i]) ? to[i] - table.base : from[i];
    }
    for (ElfW(Sym) *symbol = table.first; symbol + 1 <= table.end; symbol++)
        for (size_t i = 0; i < LENGTH(redirected); i++)
            if (symbol->st_value == from[i] && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
                symbol->st_value = to[i];
    protect(&table, table.protection);
}
