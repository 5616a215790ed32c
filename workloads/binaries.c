#include "workloads/binaries.h"

#include "base/build_id.h"
#include "base/file.h"
#include "base/output.h"
#include "base/random.h"
#include "base/text.h"

#include <elf.h>
#include <inttypes.h>

enum {
    FUNCTION_SIZE = FUNCTION_STRIDE - 16, /* the gaps give unresolved samples */
    LOAD_ADDRESS = 0x400000,              /* so that addresses and file offsets differ */
    NAME_SIZE = 48,
    JIT_FUNCTIONS = 256,
};

struct binary binary_describe(unsigned index)
{
    static const struct {
        const char *name;
        unsigned functions, libraries, busyness;
    } programs[FIRST_TOOL] = {
        [BINARY_LOADER] = {"ld.so", 128, 0, 0}, [BINARY_LIBC] = {"libc.so.6", 1024, 0, 0},
        [BINARY_MAKE] = {"make", 256, 1, 4},    [BINARY_SHELL] = {"sh", 256, 1, 4},
        [BINARY_DRIVER] = {"gcc", 256, 1, 4},   [BINARY_COMPILER] = {"cc1", 8192, 9, 100},
        [BINARY_ASSEMBLER] = {"as", 512, 4, 8}, [BINARY_SERVER] = {"server", 1024, 0, 100},
        [BINARY_VM] = {"vm", 1024, 0, 100},     [BINARY_INIT] = {"init", 256, 0, 10},
    };
    struct binary binary = {
        .text_size = (uint64_t)64 * FUNCTION_STRIDE, .libraries = 2, .busyness = 4};
    if (index < FIRST_TOOL) {
        text_format(binary.name, sizeof binary.name, "%s", programs[index].name);
        binary.text_size = (uint64_t)programs[index].functions * FUNCTION_STRIDE;
        binary.libraries = programs[index].libraries;
        binary.busyness = programs[index].busyness;
    } else if (index < FIRST_LIBRARY) {
        text_format(binary.name, sizeof binary.name, "tool%u", index - FIRST_TOOL);
    } else {
        text_format(binary.name, sizeof binary.name, "lib%u.so", index - FIRST_LIBRARY);
    }
    text_format(binary.path, sizeof binary.path, "/opt/synth/%s", binary.name);
    return binary;
}

static bool open_under(struct output *output, const char *symfs, const char *name,
                       struct error *error)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s%.*s", symfs, (int)(base_name(name) - name), name);
    return file_make_folder(path, error) &&
           (text_format(path, sizeof path, "%s%s", symfs, name) ||
            fail_input(error, "the path %s is too long", symfs)) &&
           output_open(output, path, error);
}

enum {
    SECTION_NOTE = 1,
    SECTION_TEXT,
    SECTION_SYMTAB,
    SECTION_STRTAB,
    SECTIONS
};

/* The first bytes of each file; the text, the symbols and their names follow. */
struct front {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[SECTIONS];
    Elf64_Nhdr note;
    char owner[4];
    uint32_t build_id[BUILD_ID_BYTES / 4];
};

/* The string table starts with the sections' names, each in NAME_SIZE bytes like the symbols'. */
static const char section_names[SECTIONS][NAME_SIZE] = {"", ".note.gnu.build-id", ".text",
                                                        ".symtab", ".strtab"};

static struct front front_of(unsigned index, uint64_t text_size)
{
    uint64_t functions = text_size / FUNCTION_STRIDE, symbols_at = TEXT_OFFSET + text_size;
    uint64_t symbols_size = (functions + 1) * sizeof(Elf64_Sym);
    struct front front;
    memset(&front, 0, sizeof front);
    front.header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phoff = offsetof(struct front, segment),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1,
        .e_shoff = offsetof(struct front, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTIONS,
        .e_shstrndx = SECTION_STRTAB,
    };
    front.segment = (Elf64_Phdr){.p_type = PT_LOAD,
                                 .p_flags = PF_R | PF_X,
                                 .p_vaddr = LOAD_ADDRESS,
                                 .p_filesz = symbols_at,
                                 .p_memsz = symbols_at,
                                 .p_align = TEXT_OFFSET};
    front.sections[SECTION_NOTE] =
        (Elf64_Shdr){.sh_type = SHT_NOTE,
                     .sh_offset = offsetof(struct front, note),
                     .sh_size = sizeof front.note + sizeof front.owner + sizeof front.build_id,
                     .sh_addralign = 4};
    front.sections[SECTION_TEXT] = (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                                                .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                                .sh_addr = LOAD_ADDRESS + TEXT_OFFSET,
                                                .sh_offset = TEXT_OFFSET,
                                                .sh_size = text_size};
    front.sections[SECTION_SYMTAB] = (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                                                  .sh_offset = symbols_at,
                                                  .sh_size = symbols_size,
                                                  .sh_link = SECTION_STRTAB,
                                                  .sh_info = 1,
                                                  .sh_entsize = sizeof(Elf64_Sym)};
    front.sections[SECTION_STRTAB] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                                  .sh_offset = symbols_at + symbols_size,
                                                  .sh_size = (SECTIONS + functions) * NAME_SIZE};
    for (unsigned i = 0; i < SECTIONS; i++)
        front.sections[i].sh_name = i * NAME_SIZE;

    front.note = (Elf64_Nhdr){sizeof front.owner, sizeof front.build_id, NT_GNU_BUILD_ID};
    memcpy(front.owner, "GNU", sizeof front.owner);
    struct random random = {index};
    for (size_t i = 0; i < LENGTH(front.build_id); i++)
        front.build_id[i] = (uint32_t)random_next(&random);
    return front;
}

bool binary_write(unsigned index, const char *symfs, struct error *error)
{
    struct binary binary = binary_describe(index);
    struct output output;
    if (!open_under(&output, symfs, binary.path, error))
        return false;
    struct front front = front_of(index, binary.text_size);
    fwrite(&front, sizeof front, 1, output.file);

    /* The text, and the null symbol after it, stay a hole in the file. */
    fseeko(output.file, (off_t)(TEXT_OFFSET + binary.text_size + sizeof(Elf64_Sym)), SEEK_SET);
    unsigned functions = (unsigned)(binary.text_size / FUNCTION_STRIDE);
    for (unsigned i = 0; i < functions; i++) {
        Elf64_Sym symbol = {
            .st_name = (SECTIONS + i) * NAME_SIZE,
            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
            .st_shndx = SECTION_TEXT,
            .st_value = LOAD_ADDRESS + TEXT_OFFSET + (uint64_t)i * FUNCTION_STRIDE,
            .st_size = FUNCTION_SIZE,
        };
        fwrite(&symbol, sizeof symbol, 1, output.file);
    }
    fwrite(section_names, sizeof section_names, 1, output.file);
    for (unsigned i = 0; i < functions; i++) {
        char name[NAME_SIZE] = "";
        if (index == BINARY_COMPILER)
            text_format(name, sizeof name, "_ZN8pass%04u7executeEP8function", i);
        else
            text_format(name, sizeof name, "%.*s_function_%u", (int)strcspn(binary.name, "."),
                        binary.name, i);
        fwrite(name, sizeof name, 1, output.file);
    }
    return output_commit(&output, error);
}

bool kallsyms_is_synthetic(const char *path)
{
    return file_mentions(path, " T kernel_function_0\n");
}

bool kallsyms_write(const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    fprintf(output.file, "%" PRIx64 " T _text\n", KERNEL_START);
    for (uint64_t i = 0; i < KERNEL_FUNCTIONS; i++)
        fprintf(output.file, "%" PRIx64 " T kernel_function_%" PRIu64 "\n",
                KERNEL_START + i * FUNCTION_STRIDE, i);
    fprintf(output.file, "%" PRIx64 " T _etext\n",
            KERNEL_START + (uint64_t)KERNEL_FUNCTIONS * FUNCTION_STRIDE);
    return output_commit(&output, error);
}

static bool write_jit_symbols(struct output *output, int32_t pid, struct error *error)
{
    const unsigned size = JIT_SIZE / JIT_FUNCTIONS;
    for (uint64_t i = 0; i < JIT_FUNCTIONS; i++)
        fprintf(output->file, "%" PRIx64 " %x method_%" PRIu64 "_of_%" PRId32 "\n",
                JIT_START + i * size, size, i, pid);
    return output_commit(output, error);
}

bool jit_map_write(int32_t pid, const char *symfs, bool publish, struct error *error)
{
    struct output output;
    char name[32];
    text_format(name, sizeof name, "/tmp/perf-%" PRId32 ".map", pid);
    /* No real process has such a pid, and the contents depend on nothing else. So if another
     * user's file is in the way, it is as good as ours. */
    struct error ignored;
    if (publish && output_open_unlinked(&output, name, &ignored))
        write_jit_symbols(&output, pid, &ignored);
    return open_under(&output, symfs, name, error) && write_jit_symbols(&output, pid, error);
}
