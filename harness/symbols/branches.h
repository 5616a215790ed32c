/* Calls and jumps in machine code, for x86-64 and aarch64. Addresses are file offsets. */
#pragma once

#include "symbols/elf_file.h"

/* Where the call that returns to `offset` goes; 0 unless it is a direct one. */
uint64_t branches_call_target(const struct elf_file *file, uint64_t offset);

/* For x86-64: whether a call through a register or memory returns to `offset`. */
bool branches_call_is_indirect(const struct elf_file *file, uint64_t offset);

/* For x86-64: where the function at `start` has set up a frame pointer; 0 unless it begins so. */
uint64_t branches_end_of_frame_setup(const struct elf_file *file, uint64_t start);

/* The end of the first direct jump within the range whose target `is_wanted`; or 0. */
uint64_t branches_find_jump(const struct elf_file *file, uint64_t start, uint64_t size,
                            bool (*is_wanted)(uint64_t target, void *context), void *context);
