#include "symbols/kallsyms.h"
#include "tests/fuzz/symtab_checks.h"

static struct symtab load_in_place(int fd, const struct keys *wanted)
{
    struct symtab symtab = kallsyms_load(fd, (struct kernel_reference){"", 0}, wanted);
    char buffer[SYMBOL_NAME_MAX];
    array_for_each(const struct symbol, symbol, &symtab.symbols)
        require(!kallsyms_name(&symtab, symbol, NULL, buffer) ||
                !kallsyms_name(&symtab, symbol, "[ext4]", buffer));
    return symtab;
}

static struct symtab load_moved(int fd, const struct keys *wanted)
{
    return kallsyms_load(fd, (struct kernel_reference){"_text", 0xffffffff81000000}, wanted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_loader(load_in_place, data, size);
    check_loader(load_moved, data, size);
    return 0;
}
