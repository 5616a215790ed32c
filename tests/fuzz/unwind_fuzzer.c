/* The input is a binary, and also the stack that is unwound with its rules. */
#include "base/cursor.h"
#include "tests/fuzz/fuzz.h"
#include "unwind/frame_info.h"
#include "unwind/step.h"

static bool read_word(void *memory, uint64_t address, uint64_t *word)
{
    struct cursor at = *(const struct cursor *)memory;
    cursor_take(&at, address);
    *word = cursor_u64(&at);
    return !at.overrun;
}

static void unwind_everywhere(struct frame_info *info, enum architecture architecture,
                              struct cursor stack)
{
    for (uint64_t offset = 0; offset < MIN(stack.left, 1024); offset += 3) {
        struct rule rule;
        struct registers registers = {.known = UINT64_MAX, .is_at_return = true};
        frame_info_find(info, offset, &rule);
        require(rule.saved_count <= REGISTERS);
        if (rule.kind == RULE_NONE)
            rule = *rule_for_frame_pointer(architecture);
        /* Nothing but a signal may lead down the stack, or stay in place. */
        if (unwind_step(&registers, &rule, architecture, read_word, &stack) == UNWOUND_CALLER)
            require(rule.kind == RULE_SIGNAL || registers.values[stack_pointer_of(architecture)]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = file_holding(data, size);
    struct path path = path_of("/proc/self/fd/%d", fd);
    struct symbol_options options = {0};
    for (enum architecture each = ARCHITECTURE_X86_64; each <= ARCHITECTURE_AARCH64; each++) {
        struct frame_info *info =
            frame_info_open(&options, &(struct image){IMAGE_FILE, .path = path.text}, each);
        unwind_everywhere(info, each, cursor_over(data, size, false));
        frame_info_close(info);
    }
    file_close(fd);
    return 0;
}
