#include "unwind/frame_info.h"

#include "symbols/branches.h"
#include "symbols/go_table.h"
#include "unwind/step.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

enum {
    OPERATIONS_MAX = 16,
    GO_FRAME_MAX = 1 << 30, /* its compiler refuses more */
    STUB_BYTES = 16,
    X86_PUSH_ENDS = 11,      /* in a lazy stub */
    X86_HEADER_PUSH_ENDS = 6 /* in the first */
};

struct stubs {
    uint64_t start, size;
    bool are_lazy;
};

struct frame_info {
    enum architecture architecture;
    struct binary *binary;
    Dwarf_CFI *eh_frame, *debug_frame;
    struct go_table go;
    bool has_sought_debug_frame;
    struct elf_file debug_file;
    Dwarf *dwarf;
    ARRAY(struct stubs) stubs;
};

struct frame_info *frame_info_open(const struct symbol_options *options, const struct image *image,
                                   enum architecture architecture)
{
    struct frame_info *info = heap_new(HEAP_SYMBOLS, struct frame_info);
    info->architecture = architecture;
    info->binary = binary_open(options, image);
    struct elf_file *code = &info->binary->code;
    if (!code->elf || code->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        code->header.e_machine != (architecture == ARCHITECTURE_X86_64 ? EM_X86_64 : EM_AARCH64)) {
        info->binary->segments.count = 0;
    } else {
        info->eh_frame = dwarf_getcfi_elf(code->elf);
        info->go = go_table_read(code);
        for (struct elf_section section = {0}; elf_file_next_section(code, &section);) {
            const char *name = elf_file_section_name(code, &section);
            if (starts_with(name, ".plt") || same_text(name, ".iplt"))
                *array_push(HEAP_SYMBOLS, &info->stubs) = (struct stubs){
                    section.header.sh_addr, section.header.sh_size, same_text(name, ".plt")};
        }
    }
    elf_file_stop_reading(code);
    return info;
}

void frame_info_close(struct frame_info *info)
{
    if (!info)
        return;
    dwarf_cfi_end(info->eh_frame);
    dwarf_end(info->dwarf);
    elf_file_close(&info->debug_file);
    binary_close(info->binary);
    array_free(HEAP_SYMBOLS, &info->stubs);
    heap_free(HEAP_SYMBOLS, info, sizeof *info);
}

/* libdw reads every debug section to get at this one, so it is opened only if it is there. */
static Dwarf_CFI *debug_frame_of(struct frame_info *info)
{
    if (info->has_sought_debug_frame)
        return info->debug_frame;
    info->has_sought_debug_frame = true;
    struct elf_file *file = &info->debug_file;
    *file = sources_open_dwarf(info->binary->options, &info->binary->image);
    if (file->elf && (elf_file_section_named(file, ".debug_frame").handle ||
                      elf_file_section_named(file, ".zdebug_frame").handle))
        info->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    info->debug_frame = dwarf_getcfi(info->dwarf);
    elf_file_stop_reading(file);
    return info->debug_frame;
}

static bool reduce(const Dwarf_Op *given, size_t count, uint64_t address, struct term *term,
                   int32_t *addend)
{
    struct operation_code operations[OPERATIONS_MAX];
    for (size_t i = 0; i < MIN(count, OPERATIONS_MAX); i++)
        operations[i] = (struct operation_code){given[i].atom, given[i].number, given[i].number2};
    return count <= OPERATIONS_MAX &&
           term_from_expression(operations, count, address, term, addend);
}

enum saving {
    SAVING_UNDEFINED,
    SAVING_UNCHANGED,
    SAVING_KNOWN,
    SAVING_TOO_INVOLVED
};

/* libdw gives a location: a register, an address, or with DW_OP_stack_value the value itself. */
static enum saving find_saved(Dwarf_Frame *frame, int number, uint64_t address, struct term *term)
{
    Dwarf_Op buffer[3], *operations;
    size_t count;
    int32_t addend = 0;
    *term = (struct term){(uint8_t)number};
    if (dwarf_frame_register(frame, number, buffer, &operations, &count) != 0)
        return SAVING_TOO_INVOLVED;
    if (!count)
        return operations ? SAVING_UNDEFINED : SAVING_UNCHANGED;
    bool is_value = operations[count - 1].atom == DW_OP_stack_value;
    if (operations->atom == DW_OP_regx && operations->number < REGISTERS) {
        term->base = (uint8_t)operations->number;
    } else if (!reduce(operations, count - is_value, address, term, &addend) || addend ||
               (term->is_loaded && !is_value)) {
        return SAVING_TOO_INVOLVED;
    } else {
        term->is_loaded |= !is_value;
    }
    term->target = (uint8_t)number;
    return SAVING_KNOWN;
}

static enum rule_kind read_frame(const struct frame_info *info, Dwarf_Frame *frame,
                                 uint64_t address, struct rule *rule)
{
    bool is_signal, is_x86 = info->architecture == ARCHITECTURE_X86_64;
    Dwarf_Op *operations;
    size_t count;
    int returns_by = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    if (returns_by < 0 || returns_by >= REGISTERS)
        return RULE_NONE;
    enum saving saving = find_saved(frame, returns_by, address, &rule->return_address);
    if (saving == SAVING_UNDEFINED)
        return RULE_OUTERMOST;
    if (saving == SAVING_TOO_INVOLVED || dwarf_frame_cfa(frame, &operations, &count) != 0 ||
        !reduce(operations, count, address, &rule->cfa, &rule->cfa_addend) ||
        rule->cfa.base == BASE_CFA)
        return RULE_NONE;
    /* Some versions call a register undefined that is merely untouched. */
    for (int number = 0; number < (is_x86 ? X86_RETURN : ARM_STACK_POINTER); number++) {
        struct term term;
        if (number != (int)stack_pointer_of(info->architecture) && number != returns_by &&
            find_saved(frame, number, address, &term) == SAVING_KNOWN)
            rule_add_saved(rule, term);
    }
    return is_signal ? RULE_SIGNAL : RULE_CALL;
}

static bool find_in(const struct frame_info *info, Dwarf_CFI *cfi, uint64_t address,
                    struct rule *rule)
{
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    rule->kind = (uint8_t)read_frame(info, frame, address, rule);
    free(frame);
    return true;
}

/* How much a stub has pushed, on its way to the loader. */
static int32_t pushed_by_stub(enum architecture architecture, uint64_t distance)
{
    if (architecture == ARCHITECTURE_AARCH64)
        return distance && distance < 2 * STUB_BYTES ? 16 : 0;
    if (distance < STUB_BYTES)
        return distance < X86_HEADER_PUSH_ENDS ? 8 : 16;
    return distance % STUB_BYTES < X86_PUSH_ENDS ? 0 : 8;
}

static const struct stubs *stubs_at(const struct frame_info *info, uint64_t address)
{
    array_for_each(const struct stubs, stubs, &info->stubs) {
        if (address - stubs->start < stubs->size)
            return stubs;
    }
    return NULL;
}

static bool find_in_stubs(const struct frame_info *info, uint64_t address, struct rule *rule)
{
    const struct stubs *stubs = stubs_at(info, address);
    if (stubs)
        rule_for_fixed_frame(
            rule, info->architecture,
            stubs->are_lazy ? pushed_by_stub(info->architecture, address - stubs->start) : 0);
    return stubs;
}

static bool find_in_go_table(const struct frame_info *info, uint64_t offset, struct rule *rule)
{
    struct go_function function;
    if (!go_table_find(&info->go, offset, &function))
        return false;
    int32_t size = go_frame_size_at(&info->go, &function, offset);
    if (function.is_outermost) {
        rule->kind = RULE_OUTERMOST;
    } else if (!function.switches_stacks && size >= 0 && size < GO_FRAME_MAX) {
        rule_for_fixed_frame(rule, info->architecture, size);
        if (size && info->architecture == ARCHITECTURE_X86_64)
            rule_add_saved(rule, (struct term){BASE_CFA, true, X86_FRAME_POINTER, -16});
        else if (size)
            rule->return_address = (struct term){BASE_CFA, true, .offset = -size};
    }
    return rule->kind != RULE_NONE;
}

void frame_info_find(struct frame_info *info, uint64_t file_offset, struct rule *rule)
{
    uint64_t address = binary_link_address(info->binary, file_offset);
    *rule = (struct rule){RULE_NONE};
    if (address != NO_ADDRESS && !find_in(info, info->eh_frame, address, rule) &&
        !find_in_stubs(info, address, rule) && !find_in_go_table(info, file_offset, rule))
        find_in(info, debug_frame_of(info), address, rule);
}

struct call_site frame_info_find_call(struct frame_info *info, uint64_t file_offset)
{
    struct call_site call = {CALLS_NOTHING};
    if (binary_link_address(info->binary, file_offset) == NO_ADDRESS)
        return call;
    struct elf_file code = sources_open_code(info->binary->options, &info->binary->image);
    if (!code.elf)
        return call;
    uint64_t target = branches_call_target(&code, file_offset),
             address = target ? binary_link_address(info->binary, target) : NO_ADDRESS;
    if (address == NO_ADDRESS) {
        call.kind = branches_call_is_indirect(&code, file_offset) ? CALLS_UNKNOWN : CALLS_NOTHING;
    } else if (stubs_at(info, address)) {
        call.kind = CALLS_UNKNOWN;
    } else {
        struct rule rule;
        frame_info_find(info, target, &rule);
        call.kind = rule.kind == RULE_NONE ? CALLS_WITHOUT_RULE : CALLS_WITH_RULE;
        call.target = target;
        call.frame_set_at = branches_end_of_frame_setup(&code, target);
    }
    elf_file_close(&code);
    return call;
}
