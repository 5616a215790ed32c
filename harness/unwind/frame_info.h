/* One binary's call-frame information, as rules. libdw parses it. */
#pragma once

#include "symbols/binary.h"
#include "unwind/rule.h"

struct frame_info;

/* It borrows what binary_open does, and keeps no descriptor. */
struct frame_info *frame_info_open(const struct symbol_options *options, const struct image *image,
                                   enum architecture architecture);
void frame_info_close(struct frame_info *info);

/* From .eh_frame, else .debug_frame, else by what linkers put in a PLT; else RULE_NONE. */
void frame_info_find(struct frame_info *info, uint64_t file_offset, struct rule *rule);
