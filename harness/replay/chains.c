#include "replay/chains.h"

bool chain_is_deferred(struct cursor chain, uint64_t *cookie)
{
    size_t words = chain.left / sizeof *cookie;
    if (words < 2)
        return false;
    cursor_take(&chain, (words - 2) * sizeof *cookie);
    bool is_deferred = cursor_u64(&chain) == CONTEXT_USER_DEFERRED;
    *cookie = cursor_u64(&chain);
    return is_deferred;
}

bool chain_locate(struct cursor chain, const struct machine *machine, const struct thread *thread,
                  struct located_frames *frames)
{
    if (!chain.left)
        return true;
    size_t words = chain.left / sizeof(uint64_t);
    struct located_frame *frame = array_extend(HEAP_READER, &frames->list, words);
    enum cpumode mode = CPUMODE_USER;
    enum address_kind kind = ADDRESS_EXECUTING;
    bool is_sound = true;
    while (words--) {
        uint64_t word = cursor_u64(&chain);
        if (word < CONTEXT_FIRST) {
            *frame++ =
                (struct located_frame){frame_locate(machine, thread, mode, word), word, kind, mode};
            kind = ADDRESS_RETURN;
        } else if (word == CONTEXT_KERNEL || word == CONTEXT_USER || word == CONTEXT_HYPERVISOR) {
            mode = word == CONTEXT_KERNEL ? CPUMODE_KERNEL
                   : word == CONTEXT_USER ? CPUMODE_USER
                                          : CPUMODE_UNKNOWN;
            kind = ADDRESS_EXECUTING;
        } else {
            /* An unwinder that has lost its way stores any word, even one among the markers. */
            is_sound = word == CONTEXT_USER_DEFERRED;
            break;
        }
    }
    frames->list.count = (size_t)(frame - frames->list.items);
    return is_sound;
}
