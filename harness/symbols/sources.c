#include "symbols/sources.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/containers.h"
#include "symbols/elf_symtab.h"
#include "symbols/go_functions.h"
#include "symbols/mini_debug.h"
#include "symbols/perf_map_file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <zlib.h>

static const char *root_of(const struct symbol_options *options)
{
    return options->symfs ? options->symfs : "";
}

/* The folder that holds perf's build-id cache, .debug. */
static const char *cache_home(const struct symbol_options *options)
{
    const char *home = options->symfs ? options->symfs : getenv("HOME");
    return home ? home : "";
}

/* The first file with a .symtab gives the names, and the first with the code gives the layout. */
struct search {
    struct build_id id;
    unsigned char elf_class; /* or 0 for either */
    bool wants_dwarf;        /* in `named`, and not just a .symtab */
    bool checks_crc;
    uint32_t crc;
    struct elf_file named, runtime;
    bool mismatched;
};

static uint32_t crc_of(int fd)
{
    unsigned char block[16384];
    uLong crc = 0;
    uint64_t offset = 0;
    for (ssize_t got; (got = file_read_at(fd, block, sizeof block, offset)) > 0;
         offset += (size_t)got)
        crc = crc32(crc, block, (uInt)got);
    return (uint32_t)crc;
}

static bool is_the_one(struct search *search, const struct elf_file *file)
{
    if (search->elf_class && search->elf_class != file->header.e_ident[EI_CLASS])
        return false;
    if (!search->id.size)
        return !search->checks_crc || crc_of(file->fd) == search->crc;
    struct build_id id = elf_file_build_id(file);
    search->mismatched |= !build_id_equal(&id, &search->id);
    return build_id_equal(&id, &search->id);
}

/* A separate debug file does not, and the file offsets in its program headers are meaningless. */
static bool holds_code(const struct elf_file *file)
{
    return file->elf && elf_file_section_named(file, ".text").header.sh_type != SHT_NOBITS;
}

static bool has_names(const struct search *search, const struct elf_file *file)
{
    if (!search->wants_dwarf)
        return elf_file_section_of_type(file, SHT_SYMTAB).handle;
    return elf_file_section_named(file, ".debug_info").handle ||
           elf_file_section_named(file, ".zdebug_info").handle ||
           elf_file_section_named(file, ".debug_frame").handle;
}

/* Takes the file, if it is open. */
static void consider_file(struct search *search, struct elf_file *file)
{
    struct elf_file *role = NULL;
    if (!file->elf)
        return;
    if (!search->named.elf && has_names(search, file))
        role = &search->named;
    else if (!search->runtime.elf && holds_code(file))
        role = &search->runtime;
    if (role && is_the_one(search, file))
        *role = *file;
    else
        elf_file_close(file);
}

PRINTF_LIKE(2, 3) static void consider(struct search *search, const char *format, ...)
{
    if (search->named.elf && (search->runtime.elf || holds_code(&search->named)))
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct elf_file file;
    if (length < PATH_MAX && elf_file_open(&file, path))
        consider_file(search, &file);
}

static void consider_cache(struct search *search, const struct symbol_options *options,
                           const char *member)
{
    struct build_id_text id = build_id_format(&search->id);
    if (search->id.size)
        consider(search, "%s/.debug/.build-id/%.2s/%s/%s", cache_home(options), id.hex, id.hex + 2,
                 member);
}

static void consider_debuglink(struct search *search, const struct elf_file *binary,
                               const char *root, const char *path)
{
    struct elf_section section = elf_file_section_named(binary, ".gnu_debuglink");
    Elf_Data *data = elf_section_data(&section);
    if (!data)
        return;
    struct cursor cursor =
        cursor_over(data->d_buf, data->d_size, binary->header.e_ident[EI_DATA] == ELFDATA2MSB);
    const char *link = cursor_text(&cursor);
    cursor_take(&cursor, 3 - strlen(link) % 4);
    search->crc = cursor_u32(&cursor);

    /* Without a build-id, only the link's checksum shows that a debug file is not stale. */
    int folder = (int)(base_name(path) - path);
    search->checks_crc = true;
    consider(search, "%s%.*s%s", root, folder, path, link);
    consider(search, "%s%.*s.debug/%s", root, folder, path, link);
    consider(search, "%s/usr/lib/debug%.*s%s", root, folder, path, link);
    search->checks_crc = false;
}

static struct file_sizes sizes_of(const struct elf_file *file)
{
    struct file_sizes sizes = {0};
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        const GElf_Shdr *header = &section.header;
        GElf_Chdr packed;
        if (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM)
            sizes.table_bytes +=
                header->sh_size + elf_file_section_at(file, header->sh_link).header.sh_size;
        bool is_packed = header->sh_flags & SHF_COMPRESSED && gelf_getchdr(section.handle, &packed);
        sizes.unpacked_dwarf_bytes += is_packed ? packed.ch_size : 0;
        if (same_text(elf_file_section_name(file, &section), ".debug_info"))
            sizes.dwarf_bytes = is_packed ? packed.ch_size : header->sh_size;
    }
    return sizes;
}

static struct loaded finish(struct search *search, const struct symbol_options *options,
                            const struct keys *wanted)
{
    struct loaded loaded = {0};
    const struct elf_file *named = search->named.elf ? &search->named : &search->runtime;
    const struct elf_file *runtime = search->runtime.elf ? &search->runtime : &search->named;
    struct elf_file mini = {0};
    if (!holds_code(runtime))
        loaded.mismatched = search->mismatched;
    else if (!search->named.elf && mini_debug_open(runtime, &mini))
        loaded.symtab = elf_symtab_load(&mini, runtime, runtime, wanted);
    else if (!search->named.elf && !options->as_perf && go_table_is_in(runtime))
        loaded.symtab = go_functions_load(runtime, wanted);
    else
        loaded.symtab = elf_symtab_load(named, named, runtime, wanted);
    if (!wanted && holds_code(runtime))
        loaded.file = sizes_of(named);
    elf_file_close(&mini);
    elf_file_close(&search->named);
    elf_file_close(&search->runtime);
    return loaded;
}

static bool open_binary(struct elf_file *file, const struct symbol_options *options,
                        const char *path)
{
    char rooted[PATH_MAX];
    return text_format(rooted, sizeof rooted, "%s%s", root_of(options), path) && path[0] == '/' &&
           elf_file_open(file, rooted);
}

static void search_for_file(struct search *search, const struct symbol_options *options,
                            const char *path)
{
    const char *root = root_of(options);
    struct elf_file binary = {0};
    if (open_binary(&binary, options, path)) {
        if (!search->id.size)
            search->id = elf_file_build_id(&binary);
        consider_debuglink(search, &binary, root, path);
    }
    consider_cache(search, options, "elf");
    consider_cache(search, options, "debug");
    consider(search, "%s/usr/lib/debug%s.debug", root, path);
    consider(search, "%s/usr/lib/debug%s", root, path);
    struct build_id_text text = build_id_format(&search->id);
    if (search->id.size)
        consider(search, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, text.hex, text.hex + 2);
    consider_file(search, &binary);
    consider(search, "%s%.*s.debug/%s", root, (int)(base_name(path) - path), path, base_name(path));
}

static bool is_running(const struct recorded_kernel *kernel)
{
    if (kernel->id.size) {
        unsigned char notes[8192];
        ssize_t size = file_read_path("/sys/kernel/notes", notes, sizeof notes);
        struct build_id running = build_id_in_notes(notes, (size_t)MAX(size, 0), false);
        return build_id_equal(&running, &kernel->id);
    }
    struct utsname system;
    return !*kernel->release || (uname(&system) == 0 && same_text(system.release, kernel->release));
}

/* A file that holds this process's own vdso, or -1. */
static int open_own_vdso(void)
{
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)
    if (!image || image->e_ident[EI_CLASS] != ELFCLASS64)
        return -1;
    /* The kernel maps the whole image, and its section headers come last. */
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd >= 0)
        file_write_all(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
    return fd;
}

static void search_for_vdso(struct search *search, const struct symbol_options *options,
                            const struct image *image)
{
    struct elf_file own;
    search->elf_class = image->is_32_bit ? ELFCLASS32 : ELFCLASS64;
    consider_cache(search, options, "vdso");
    /* Without an id of its own, only the kernel can say whether ours is the same. */
    bool may_be_ours = image->id.size || is_running(&image->kernel);
    search->mismatched |= !may_be_ours && !options->symfs;
    if (may_be_ours && !options->symfs && elf_file_adopt(&own, open_own_vdso()))
        consider_file(search, &own);
}

static struct search search_for(const struct symbol_options *options, const struct image *image,
                                bool wants_dwarf)
{
    struct search search = {.id = image->id, .wants_dwarf = wants_dwarf};
    if (image->kind == IMAGE_VDSO)
        search_for_vdso(&search, options, image);
    if (image->kind != IMAGE_FILE)
        return search;
    struct path container =
        options->symfs ? (struct path){""} : container_root(image->pid, image->path);
    if (*container.text)
        search_for_file(&search, &(struct symbol_options){.symfs = container.text}, image->path);
    /* Without an id, nothing says that a file of that name out here is the same. */
    if (!*container.text || search.id.size)
        search_for_file(&search, options, image->path);
    return search;
}

struct elf_file sources_open_code(const struct symbol_options *options, const struct image *image)
{
    struct search search = search_for(options, image, false);
    if (!search.runtime.elf && holds_code(&search.named))
        return search.named;
    elf_file_close(&search.named);
    return search.runtime;
}

struct elf_file sources_open_dwarf(const struct symbol_options *options, const struct image *image)
{
    struct search search = search_for(options, image, true);
    elf_file_close(&search.runtime);
    return search.named;
}

static struct loaded load_jit(const struct symbol_options *options, const struct image *image,
                              const struct keys *wanted)
{
    char rooted[PATH_MAX];
    text_format(rooted, sizeof rooted, "%s%s", root_of(options), image->path);
    int fd = options->symfs ? file_open_regular(rooted) : -1;
    if (fd < 0)
        fd = file_open_regular(container_jit_map(image->pid).text);
    if (fd < 0)
        fd = file_open_regular(image->path);
    struct loaded loaded = {0};
    if (fd >= 0)
        loaded.symtab = perf_map_file_load(fd, wanted);
    file_close(fd);
    return loaded;
}

static int open_cached_kallsyms(const struct symbol_options *options, const struct build_id *id)
{
    char path[PATH_MAX];
    struct build_id_text text = build_id_format(id);
    text_format(path, sizeof path, "%s/.debug/.build-id/%.2s/%s/kallsyms", cache_home(options),
                text.hex, text.hex + 2);
    return id->size ? file_open_regular(path) : -1;
}

/* Takes `fd`, which may be -1. */
static struct loaded load_kallsyms(int fd, const struct recorded_kernel *kernel,
                                   const struct keys *wanted)
{
    struct loaded loaded = {0};
    if (fd >= 0)
        loaded.symtab = kallsyms_load(fd, kernel->reference, wanted);
    file_close(fd);
    return loaded;
}

static struct loaded load_kernel(const struct symbol_options *options, const struct image *image,
                                 const struct keys *wanted)
{
    const struct recorded_kernel *kernel = &image->kernel;
    if (options->kallsyms)
        return load_kallsyms(file_open_regular(options->kallsyms), kernel, wanted);

    /* perf's copy reads five times faster than the kernel can print its own. */
    bool is_here = !options->symfs && is_running(kernel);
    bool needs_modules = !wanted || image->kind == IMAGE_MODULE;
    bool tries_cache = !is_here || (!needs_modules && kernel->reference.address);
    int cached = tries_cache ? open_cached_kallsyms(options, &kernel->id) : -1;
    if (cached >= 0 && !kallsyms_is_whole(cached)) {
        file_close(cached);
        cached = -1;
    }
    struct loaded loaded = load_kallsyms(cached, kernel, wanted);
    if (is_here && !loaded.symtab.symbols.count)
        return load_kallsyms(file_open_regular("/proc/kallsyms"), kernel, wanted);
    loaded.mismatched = cached < 0 && !options->symfs;
    return loaded;
}

struct loaded sources_load(const struct symbol_options *options, const struct image *image,
                           const struct keys *wanted)
{
    if (image->kind == IMAGE_JIT)
        return load_jit(options, image, wanted);
    if (image_is_in_kallsyms(image))
        return load_kernel(options, image, wanted);
    struct search search = search_for(options, image, false);
    return finish(&search, options, wanted);
}

struct build_id sources_file_build_id(const struct symbol_options *options, const char *path,
                                      uint64_t *file_size)
{
    struct elf_file file;
    struct stat status;
    *file_size = 0;
    if (!open_binary(&file, options, path))
        return (struct build_id){0};
    if (fstat(file.fd, &status) == 0)
        *file_size = (uint64_t)status.st_size;
    struct build_id id = elf_file_build_id(&file);
    elf_file_close(&file);
    return id;
}
