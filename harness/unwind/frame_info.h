/* One binary's call-frame information, as rules. libdw parses it. */
#pragma once

#include "symbols/binary.h"
#include "unwind/leaf.h"

struct frame_info;

/* It borrows what binary_open does, and keeps no descriptor. */
struct frame_info *frame_info_open(const struct symbol_options *options, const struct image *image,
                                   enum architecture architecture);
void frame_info_close(struct frame_info *info);

/* From .eh_frame, what linkers put in a PLT, Go's own table or .debug_frame; else RULE_NONE. */
void frame_info_find(struct frame_info *info, uint64_t file_offset, struct rule *rule);

/* For x86-64: the call that returns there, without its image. It opens the file again. */
struct call_site frame_info_find_call(struct frame_info *info, uint64_t file_offset);
