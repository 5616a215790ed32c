/* The settings that give a child its allocator. The loader says which libraries there are. */
#include "unit.h"

#include "base/notice.h"
#include "base/text.h"
#include "process/preload.h"
#include "process/resources.h"

#define PRESENT "libm.so.6"

static const struct allocator absent = {"absent", "libabsent.so", .package = "its-package"},
                              present = {"present", PRESENT},
                              built_in = {"built-in", "libabsent.so", .is_default = true};

static void assert_settings(const struct allocator *allocator, bool profiled, const char *first,
                            const char *last, const char *expected)
{
    struct words settings = {0};
    struct path joined = {""};
    preload_settings(&settings, allocator, profiled, first, last);
    array_for_each(char *, setting, &settings.list)
        text_append(joined.text, sizeof joined.text, "%s ", *setting);
    words_free(&settings);
    assert_string_equal(joined.text, expected);
}

static void libraries_are_preloaded_in_order(void **state)
{
    (void)state;
    const struct profiler profiler = {.preload = "profiler", .settings = {"A=1", NULL, "B=2"}};
    const struct allocator allocator = {.library = "malloc", .profiler = &profiler};
    assert_settings(&allocator, true, "first", "last",
                    "LD_PRELOAD=first:malloc:profiler:last HEAPPROFILE A=1 B=2 ");
    assert_settings(&allocator, false, "", NULL, "LD_PRELOAD=malloc HEAPPROFILE ");
    assert_settings(&built_in, false, NULL, "", "LD_PRELOAD HEAPPROFILE ");
}

static void an_older_library_stands_in_only_for_one_that_is_absent(void **state)
{
    (void)state;
    static const struct allocator old = {"old", "libabsent.so", PRESENT},
                                  new = {"new", PRESENT, "libabsent.so.0"},
                                  neither = {"neither", "libabsent.so", "libabsent.so.0"};
    assert_settings(&old, false, NULL, NULL, "LD_PRELOAD=" PRESENT " HEAPPROFILE ");
    assert_false(preload_is_installed(&neither));
    assert_true(preload_is_installed(&new) && preload_is_installed(&old));
}

static struct path heard;

static void hear(enum notice_kind kind, const char *text)
{
    heard = path_of("%s", kind == NOTICE_NOTE ? text : "");
}

static void an_absent_allocator_is_left_out_unless_it_was_asked_for(void **state)
{
    (void)state;
    struct choices chosen = {0};
    struct error error;
    choices_add(&chosen, &absent), choices_add(&chosen, &built_in), choices_add(&chosen, &present);
    assert_false(preload_keep_installed(&chosen, true, &error));
    assert_string_equal(error.text, "absent cannot be loaded; is its-package installed?");
    notice_listen(hear);
    assert_true(preload_keep_installed(&chosen, false, &error));
    assert_string_equal(heard.text, "leaving out absent; install its-package to have it");
    assert_int_equal(chosen.list.count, 2);
    assert_true(chosen.list.items[0] == &built_in && chosen.list.items[1] == &present);
    choices_free(&chosen);
}

static void a_missing_resource_is_named_where_an_install_would_have_it(void **state)
{
    (void)state;
    struct path path;
    struct error error;
    assert_false(resource_find("absent", &path, &error));
    assert_true(ends_with(error.text,
                          "/lib/mapbench/absent is missing; run make, or install mapbench again"));
    assert_null(strstr(error.text, "/tests/lib/"));
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1) /* it is its own worker, which is started to hear what the loader says */
        return 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libraries_are_preloaded_in_order),
        cmocka_unit_test(an_older_library_stands_in_only_for_one_that_is_absent),
        cmocka_unit_test(an_absent_allocator_is_left_out_unless_it_was_asked_for),
        cmocka_unit_test(a_missing_resource_is_named_where_an_install_would_have_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
