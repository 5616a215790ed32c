#include "symbols/branches.h"

#include "base/file.h"

enum {
    SEARCHED_BYTES = 16384,
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_SHORT_JUMP = 0xeb,
    X86_INDIRECT = 0xff,
    X86_INDIRECT_CALL = 2, /* in the middle bits of the next byte */
    X86_INDIRECT_CALL_MAX = 7,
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

/* Of an x86 operand that starts with this ModRM byte. */
static size_t operand_length(const unsigned char *operand)
{
    unsigned mode = operand[0] >> 6, base = operand[0] & 7;
    if (mode == 3)
        return 1;
    bool has_index = base == 4;
    bool has_no_base = mode == 0 && (has_index ? operand[1] & 7 : base) == 5;
    return 1U + has_index + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

bool branches_call_is_indirect(const struct elf_file *file, uint64_t offset)
{
    unsigned char code[X86_INDIRECT_CALL_MAX + 1] = {0};
    const unsigned char *end = code + X86_INDIRECT_CALL_MAX;
    if (offset < X86_INDIRECT_CALL_MAX ||
        file_read_at(file->fd, code, X86_INDIRECT_CALL_MAX, offset - X86_INDIRECT_CALL_MAX) !=
            X86_INDIRECT_CALL_MAX)
        return false;
    for (const unsigned char *at = code; at + 1 < end; at++)
        if (at[0] == X86_INDIRECT && (at[1] >> 3 & 7) == X86_INDIRECT_CALL &&
            operand_length(at + 1) == (size_t)(end - at - 1))
            return true;
    return false;
}

uint64_t branches_end_of_frame_setup(const struct elf_file *file, uint64_t start)
{
    static const char landing_pad[] = "\xf3\x0f\x1e\xfa", /* endbr64 */
        setup[] = "\x55\x48\x89\xe5";                     /* push %rbp; mov %rsp, %rbp */
    char code[sizeof landing_pad + sizeof setup] = "";
    file_read_at(file->fd, code, sizeof code - 1, start);
    size_t at = starts_with(code, landing_pad) ? strlen(landing_pad) : 0;
    return starts_with(code + at, setup) ? start + at + strlen(setup) : 0;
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
