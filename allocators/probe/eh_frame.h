/*
 * Call-frame information as it lies in a running program. libdw, which reads it for traces, would
 * allocate and lock. Only the registers that frames are found by are followed.
 */
#pragma once

#include "unwind/rule.h"

#if defined(__x86_64__)
#define OWN_ARCHITECTURE ARCHITECTURE_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE ARCHITECTURE_AARCH64
#else
#define OWN_ARCHITECTURE ARCHITECTURE_OTHER
#endif

/* `header` is a module's .eh_frame_hdr, or NULL. Its state is static, so it needs the lock. */
void eh_frame_find(const uint8_t *header, uint64_t address, struct rule *rule);
