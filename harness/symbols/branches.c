#include "symbols/branches.h"

#include "base/file.h"

enum {
    SEARCHED_BYTES = 16384,
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_SHORT_JUMP = 0xeb,
    ARM_CALL = 0x25, /* the top six bits */
    ARM_JUMP = 0x05
};

/* The target of a branch of that kind which ends at `end`, the file offset `offset`; or 0. */
static uint64_t target_of(GElf_Half machine, const unsigned char *end, uint64_t offset,
                          bool is_call)
{
    int32_t word;
    memcpy(&word, end - sizeof word, sizeof word);
    if (machine == EM_AARCH64 && offset % 4 == 0 &&
        (uint32_t)word >> 26 == (is_call ? ARM_CALL : ARM_JUMP))
        return offset - 4 + (uint64_t)((int32_t)((uint32_t)word << 6) / 16);
    if (machine != EM_X86_64)
        return 0;
    if (end[-5] == (is_call ? X86_CALL : X86_JUMP))
        return offset + (uint64_t)word;
    return !is_call && end[-2] == X86_SHORT_JUMP ? offset + (uint64_t)(signed char)end[-1] : 0;
}

uint64_t branches_call_target(const struct elf_file *file, uint64_t offset)
{
    unsigned char code[5];
    return offset >= sizeof code &&
                   file_read_at(file->fd, code, sizeof code, offset - sizeof code) == sizeof code
               ? target_of(file->header.e_machine, code + sizeof code, offset, true)
               : 0;
}

uint64_t branches_find_jump(const struct elf_file *file, uint64_t start, uint64_t size,
                            bool (*is_wanted)(uint64_t target, void *context), void *context)
{
    unsigned char padded[5 + SEARCHED_BYTES] = {0}, *code = padded + 5;
    ssize_t got = file_read_at(file->fd, code, MIN(size, SEARCHED_BYTES), start);
    for (ssize_t end = 2; end <= got; end++) {
        uint64_t target =
            target_of(file->header.e_machine, code + end, start + (uint64_t)end, false);
        if (target && is_wanted(target, context))
            return start + (uint64_t)end;
    }
    return 0;
}
