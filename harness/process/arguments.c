#include "process/arguments.h"

#include "base/file.h"
#include "base/words.h"
#include "process/proc.h"

#include <sys/stat.h>

enum {
    FILES_SHOWN = 3,
    LINE_BYTES_MAX = 64 * 1024
};

static bool names_file(pid_t tid, const char *word)
{
    struct stat status;
    struct path path =
        path_of("/proc/%d/%s/%.4000s", (int)tid, *word == '/' ? "root" : "cwd", word);
    return stat(path.text, &status) == 0 && S_ISREG(status.st_mode);
}

void arguments_describe(pid_t tid, char *text, size_t size)
{
    char *line = heap_alloc_zeroed(HEAP_ANALYSIS, LINE_BYTES_MAX + 1), program[PATH_MAX];
    ssize_t length =
        file_read_path(path_of("/proc/%d/cmdline", (int)tid).text, line, LINE_BYTES_MAX);
    struct words shown = {0}, joined = {0};
    proc_program(tid, program);
    words_add(&shown, base_name(program));
    for (const char *word = line + strlen(line) + 1;
         word < line + MAX(length, 0) && shown.list.count <= FILES_SHOWN;
         word += strlen(word) + 1) {
        if (!words_contain(&shown, word) && names_file(tid, word))
            words_add(&shown, word);
    }
    text_format(text, size, "%s", words_add_command_line(&joined, words_argv(&shown)));
    words_free(&shown);
    words_free(&joined);
    heap_free(HEAP_ANALYSIS, line, LINE_BYTES_MAX + 1);
}
