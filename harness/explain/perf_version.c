#include "explain/perf_version.h"

#include "process/launch.h"

struct short_text installed_perf_version(void)
{
    static const char prefix[] = "perf version ";
    struct words lines = {0};
    struct error ignored;
    struct short_text version = {""};
    if (launch_for_lines((const char *[]){"perf", "--version", NULL}, &lines, &ignored) &&
        lines.list.count && starts_with(lines.list.items[0], prefix))
        text_format(version.text, sizeof version.text, "%s", lines.list.items[0] + strlen(prefix));
    words_free(&lines);
    return version;
}
