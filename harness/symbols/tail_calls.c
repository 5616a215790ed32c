#include "symbols/tail_calls.h"

#include "symbols/branches.h"
#include "symbols/demangle.h"

/* NULL unless one starts exactly there, which shows that some bytes really were a branch. */
static const struct symbol *symbol_starting_at(const struct symtab *symtab, uint64_t offset)
{
    const struct symbol *symbol = offset ? symtab_find(symtab, offset) : NULL;
    return symbol && symbol->start == offset ? symbol : NULL;
}

struct search {
    const struct symtab *symtab;
    const char *callee;
};

static bool is_callee(uint64_t target, void *context)
{
    const struct search *search = context;
    const struct symbol *symbol = symbol_starting_at(search->symtab, target);
    const char *name = symbol ? symtab_name(search->symtab, symbol) : "";
    return search->callee ? same_text(plain_function_name(name).text, search->callee)
                          : ends_with(name, "@plt");
}

uint64_t tail_call_find(const struct elf_file *code, const struct symtab *symtab, uint64_t offset,
                        const char *callee, bool *is_exact)
{
    const struct symbol *called = symbol_starting_at(symtab, branches_call_target(code, offset));
    struct search search = {symtab, callee};
    if (!called || ends_with(symtab_name(symtab, called), "@plt") ||
        is_callee(called->start, &search))
        return 0;
    uint64_t jump = branches_find_jump(code, called->start, called->size, is_callee, &search);
    *is_exact = jump;
    return jump ? jump : called->start + 1;
}
