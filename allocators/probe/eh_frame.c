#include "allocators/probe/eh_frame.h"

#include "unwind/step.h"

#include <dwarf.h>

enum {
    X86_RBX = 3, /* the loader's trampolines keep their frame in it */
    OPERATIONS_MAX = 16,
    REMEMBERED_MAX = 8,
    LOW_BITS = 0x3f
};

struct cursor {
    const uint8_t *at, *end;
};

/* What is known at one address. */
struct row {
    uint64_t is_saved, is_lost; /* a bit for each register */
    struct term cfa, saved[REGISTERS];
    int32_t cfa_addend;
    bool is_too_involved;
};

/* What the functions of one object file have in common. */
struct common {
    uint64_t code_factor, return_register;
    int64_t data_factor;
    uint8_t encoding;
    bool has_extras, is_signal;
    struct cursor program;
};

static uint64_t take(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, cursor->at, size);
    cursor->at += size;
    return value;
}

static int64_t take_signed(struct cursor *cursor, size_t size)
{
    return (int64_t)(take(cursor, size) << (64 - 8 * size)) >> (64 - 8 * size);
}

static uint64_t take_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0, byte, shift = 0;
    do {
        byte = *cursor->at++;
        value |= (byte & 0x7f) << shift % 64;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t take_encoded(struct cursor *cursor, uint8_t encoding)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? (uintptr_t)cursor->at : 0;
    size_t format = encoding & 7, size = format ? (size_t)1 << (format - 1) % 4 : 8;
    bool is_signed = encoding & DW_EH_PE_signed;
    return base + (format == DW_EH_PE_uleb128 ? take_leb(cursor, is_signed)
                   : is_signed                ? (uint64_t)take_signed(cursor, size)
                                              : take(cursor, size));
}

/* Takes a length and the bytes that it counts. */
static struct cursor take_block(struct cursor *cursor)
{
    uint64_t size = take_leb(cursor, false);
    cursor->at += size;
    return (struct cursor){cursor->at - size, cursor->at};
}

static struct cursor record_at(const uint8_t *start)
{
    struct cursor record = {start};
    uint64_t size = take(&record, 4);
    record.end = record.at + size;
    return record;
}

static struct common read_common(struct cursor record)
{
    struct common common = {0};
    record.at += 5; /* its id and version */
    const char *extras = (const char *)record.at;
    record.at += strlen(extras) + 1;
    common.code_factor = take_leb(&record, false);
    common.data_factor = (int64_t)take_leb(&record, true);
    common.return_register = take_leb(&record, false) % REGISTERS;
    common.has_extras = *extras == 'z';
    struct cursor data = common.has_extras ? take_block(&record) : record;
    for (; common.has_extras && *extras; extras++) {
        if (*extras == 'R')
            common.encoding = *data.at++;
        else if (*extras == 'P')
            take_encoded(&data, *data.at++);
        data.at += *extras == 'L';
        common.is_signal |= *extras == 'S';
    }
    common.program = record;
    return common;
}

static bool reduce(struct cursor code, bool starts_from_cfa, uint64_t address, struct term *term,
                   int32_t *addend)
{
    static struct operation_code operations[OPERATIONS_MAX];
    size_t count = starts_from_cfa;
    operations[0] = (struct operation_code){DW_OP_call_frame_cfa};
    while (code.at < code.end && count < OPERATIONS_MAX) {
        struct operation_code next = {*code.at++};
        if (next.code >= DW_OP_const1u && next.code <= DW_OP_const8s) {
            size_t form = next.code - DW_OP_const1u, size = (size_t)1 << form / 2;
            next.number = form % 2 ? (uint64_t)take_signed(&code, size) : take(&code, size);
        } else if (next.code == DW_OP_consts ||
                   (next.code >= DW_OP_breg0 && next.code <= DW_OP_breg31)) {
            next.number = take_leb(&code, true);
        } else if (next.code == DW_OP_constu || next.code == DW_OP_plus_uconst) {
            next.number = take_leb(&code, false);
        }
        operations[count++] = next;
    }
    return code.at == code.end && term_from_expression(operations, count, address, term, addend);
}

static uint64_t bit_of(uint64_t number)
{
    return number < REGISTERS ? (uint64_t)1 << number : 0;
}

static void save(struct row *row, uint64_t number, struct term term)
{
    term.target = (uint8_t)number;
    if (bit_of(number))
        row->saved[number] = term;
    row->is_saved |= bit_of(number);
    row->is_lost &= ~bit_of(number);
}

static void restore(struct row *row, uint64_t number, const struct row *first)
{
    row->is_saved &= ~bit_of(number);
    row->is_lost &= ~bit_of(number);
    if (first && first->is_saved & bit_of(number))
        save(row, number, first->saved[number]);
}

static int32_t take_offset(struct cursor *program, const struct common *common, bool is_signed)
{
    return (int32_t)((int64_t)take_leb(program, is_signed) * common->data_factor);
}

/* False if `code` says nothing of where the caller's stack pointer is. */
static bool define_cfa(struct row *row, uint8_t code, struct cursor *program,
                       const struct common *common, uint64_t address)
{
    if (code == DW_CFA_def_cfa_expression) {
        row->is_too_involved =
            !reduce(take_block(program), false, address, &row->cfa, &row->cfa_addend);
        return true;
    }
    bool is_whole = code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_sf;
    if (is_whole || code == DW_CFA_def_cfa_register) {
        uint64_t number = take_leb(program, false);
        row->cfa = (struct term){(uint8_t)(number % REGISTERS), .offset = row->cfa.offset};
        row->cfa_addend = 0;
        row->is_too_involved = number >= REGISTERS;
    }
    if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset)
        row->cfa.offset = (int32_t)take_leb(program, false);
    else if (code == DW_CFA_def_cfa_sf || code == DW_CFA_def_cfa_offset_sf)
        row->cfa.offset = take_offset(program, common, true);
    else
        return code == DW_CFA_def_cfa_register;
    return true;
}

/* All the remaining instructions start with a register. False if `code` is unknown. */
static bool define_register(struct row *row, uint8_t code, struct cursor *program,
                            const struct common *common, const struct row *first)
{
    uint64_t number = code > LOW_BITS ? code & LOW_BITS : take_leb(program, false);
    struct term term = {BASE_CFA,
                        .is_loaded = code != DW_CFA_val_offset && code != DW_CFA_val_offset_sf};
    int32_t addend;
    switch (code > LOW_BITS ? code & ~LOW_BITS : code) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        term.offset = take_offset(
            program, common, code == DW_CFA_offset_extended_sf || code == DW_CFA_val_offset_sf);
        save(row, number, term);
        return true;
    case DW_CFA_register:
        save(row, number, (struct term){(uint8_t)(take_leb(program, false) % REGISTERS)});
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        if (reduce(take_block(program), true, 0, &term, &addend) && !addend &&
            !(term.is_loaded && code == DW_CFA_expression)) {
            term.is_loaded |= code == DW_CFA_expression;
            save(row, number, term);
        } else {
            row->is_lost |= bit_of(number);
        }
        return true;
    case DW_CFA_undefined:
        row->is_lost |= bit_of(number);
        return true;
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
    case DW_CFA_same_value:
        restore(row, number, code == DW_CFA_same_value ? NULL : first);
        return true;
    default:
        return false;
    }
}

/* Runs the instructions that hold from `at` up to `address`. */
static bool run(struct row *row, struct cursor program, const struct common *common,
                const struct row *first, uint64_t at, uint64_t address)
{
    static struct row remembered[REMEMBERED_MAX];
    for (size_t depth = 0; program.at < program.end && at <= address;) {
        uint8_t code = *program.at++;
        if ((code & ~LOW_BITS) == DW_CFA_advance_loc)
            at += (code & LOW_BITS) * common->code_factor;
        else if (code >= DW_CFA_advance_loc1 && code <= DW_CFA_advance_loc4)
            at += take(&program, (size_t)1 << (code - DW_CFA_advance_loc1)) * common->code_factor;
        else if (code == DW_CFA_remember_state && depth < REMEMBERED_MAX)
            remembered[depth++] = *row;
        else if (code == DW_CFA_restore_state && depth)
            *row = remembered[--depth];
        else if (code == DW_CFA_GNU_args_size)
            take_leb(&program, false);
        else if (code != DW_CFA_nop && code != DW_CFA_AARCH64_negate_ra_state &&
                 !define_cfa(row, code, &program, common, address) &&
                 !define_register(row, code, &program, common, first))
            return false;
    }
    return true;
}

/* The last function that starts at or before `address`, in the table that every linker writes. */
static const uint8_t *search(const uint8_t *header, uint64_t address)
{
    if (!header || header[2] != DW_EH_PE_udata4 ||
        header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    struct cursor cursor = {header + 4};
    take_encoded(&cursor, header[1]);
    size_t low = 0, high = take(&cursor, 4);
    const int32_t *pairs = (const void *)cursor.at;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)(header + pairs[2 * middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? header + pairs[2 * low - 1] : NULL;
}

static void make_rule(const struct row *row, const struct common *common, struct rule *rule)
{
    uint64_t link = bit_of(common->return_register);
    uint64_t followed = bit_of(frame_pointer_of(OWN_ARCHITECTURE)) | bit_of(X86_RBX);
    rule->kind = row->is_lost & link ? RULE_OUTERMOST : common->is_signal ? RULE_SIGNAL : RULE_CALL;
    rule->cfa = row->cfa;
    rule->cfa_addend = row->cfa_addend;
    rule->return_address = row->is_saved & link ? row->saved[common->return_register]
                                                : (struct term){(uint8_t)common->return_register};
    for (unsigned number = 0; number < REGISTERS; number++)
        if (followed & row->is_saved & ~row->is_lost & bit_of(number))
            rule_add_saved(rule, row->saved[number]);
}

void eh_frame_find(const uint8_t *header, uint64_t address, struct rule *rule)
{
    static struct row first, row;
    const uint8_t *entry = search(header, address);
    rule->kind = RULE_NONE;
    rule->saved_count = 0;
    if (!entry)
        return;
    struct cursor record = record_at(entry);
    const uint8_t *link = record.at;
    struct common common = read_common(record_at(link - take(&record, 4)));
    uint64_t start = take_encoded(&record, common.encoding);
    if (address - start >= take_encoded(&record, common.encoding & 0xf))
        return;
    if (common.has_extras)
        take_block(&record);
    memset(&first, 0, sizeof first);
    if (!run(&first, common.program, &common, NULL, start, address))
        return;
    row = first;
    if (run(&row, record, &common, &first, start, address) && !row.is_too_involved)
        make_rule(&row, &common, rule);
}
