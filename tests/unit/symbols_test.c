#include "base/file.h"
#include "symbols/demangle.h"
#include "symbols/kallsyms.h"
#include "symbols/perf_map_file.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

static int file_with(const char *text)
{
    int fd = memfd_create("symbols", MFD_CLOEXEC);
    assert_true(file_write_all(fd, text, strlen(text)));
    return fd;
}

static const char *name_at(const struct symtab *symtab, uint64_t address)
{
    const struct symbol *symbol = symtab_find(symtab, address);
    return symbol ? symtab_name(symtab, symbol) : "";
}

static void jit_symbols_nest_and_replace(void **state)
{
    (void)state;
    int fd = file_with("\xef\xbb\xbf"
                       "100 100 outer\r\n0x140 0x10 inner one\nnoise\n300 10 old\n300 10 new\n400 "
                       "10 ab\n500 8 last");
    struct symtab symtab = perf_map_file_load(fd, NULL);
    assert_string_equal(name_at(&symtab, 0x100), "outer");
    assert_string_equal(name_at(&symtab, 0x14f), "inner one");
    assert_string_equal(name_at(&symtab, 0x150), "outer");
    assert_int_equal(symtab_tag(&symtab, symtab_find(&symtab, 0x150)), 0x100);
    assert_string_equal(name_at(&symtab, 0x200), "");
    assert_string_equal(name_at(&symtab, 0x300), "new");
    assert_string_equal(name_at(&symtab, 0x400), "");
    assert_string_equal(name_at(&symtab, 0x507), "last");
    symtab_free(&symtab);
    file_close(fd);
}

static void kallsyms_follows_perfs_rules(void **state)
{
    (void)state;
    int fd = file_with(
        "1000 T _text\n1000 t first\n1100 r constant\n1200 W second\n9000 t in_module\t[ext4]\n");
    char buffer[SYMBOL_NAME_MAX];
    struct symtab same = kallsyms_load(fd, (struct kernel_reference){"_text", 0x1000}, NULL);
    assert_string_equal(name_at(&same, 0x1150), "first");
    const struct symbol *symbol = symtab_find(&same, 0x9010);
    assert_string_equal(kallsyms_name(&same, symbol, "[ext4]", buffer), "in_module");
    assert_null(kallsyms_name(&same, symbol, "[xfs]", buffer));
    assert_null(kallsyms_name(&same, symbol, NULL, buffer));

    struct symtab moved = kallsyms_load(fd, (struct kernel_reference){"_text", 0x3000}, NULL);
    assert_string_equal(name_at(&moved, 0x3200), "second");
    assert_string_equal(name_at(&moved, 0xb010), "");
    struct symtab foreign = kallsyms_load(fd, (struct kernel_reference){"_stext", 0x1000}, NULL);
    assert_int_equal(foreign.symbols.count, 0);
    symtab_free(&same);
    symtab_free(&moved);
    file_close(fd);
}

static void names_are_demangled_as_perf_does(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"main", "main"},
        {"_ZN2ns5Class6methodEi", "ns::Class::method"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_Znwm@plt", "operator new@plt"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_Zbroken", "_Zbroken"},
    };
    struct demangled buffer;
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_string_equal(demangle(cases[i][0], &buffer), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jit_symbols_nest_and_replace),
        cmocka_unit_test(kallsyms_follows_perfs_rules),
        cmocka_unit_test(names_are_demangled_as_perf_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
