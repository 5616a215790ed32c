#include "cli/resources.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/console.h"
#include "measure/launch.h"
#include "measure/proc.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct path path_of(const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof path.text)
        die_with(ERROR_INPUT, "a path is longer than the limit of %d bytes: %.200s", PATH_MAX - 1,
                 path.text);
    return path;
}

static struct path own_program(void)
{
    struct path path;
    proc_program(getpid(), path.text);
    if (!*path.text)
        die_with(ERROR_MEASUREMENT, "cannot read /proc/self/exe; is /proc mounted?");
    return path;
}

static struct path parent_of(struct path path)
{
    char *slash = strrchr(path.text, '/');
    if (slash)
        *slash = '\0';
    return path;
}

struct path resource(const char *name)
{
    /* build/lib lies beside build/mapbench; PREFIX/lib lies beside PREFIX/bin. */
    struct path folder = parent_of(own_program());
    struct path path = path_of("%s/lib/mapbench/%s", folder.text, name);
    if (access(path.text, R_OK) != 0)
        path = path_of("%s/lib/mapbench/%s", parent_of(folder).text, name);
    if (access(path.text, R_OK) != 0)
        die_with(ERROR_MEASUREMENT, "%s is missing; run make, or install mapbench again",
                 path.text);
    return path;
}

struct path worker_program(void)
{
#ifdef __SANITIZE_ADDRESS__
    return path_of("%s/mapbench", parent_of(parent_of(own_program())).text);
#else
    return own_program();
#endif
}

int script_run(const char *const *words)
{
    /* Not the python3 in PATH, which may be one that lacks the system's matplotlib and tomlkit. */
    const char *python = getenv("MAPBENCH_PYTHON");
    struct path scripts = resource("scripts");
    const char *front[] = {python && *python ? python : MAPBENCH_PYTHON, "-E", "-B", "-Xutf8",
                           scripts.text};
    ARRAY(const char *) argv = {0};
    memcpy(array_extend(HEAP_ANALYSIS, &argv, LENGTH(front)), front, sizeof front);
    do
        *array_push(HEAP_ANALYSIS, &argv) = *words;
    while (*words++);

    progress_clear();
    struct error error;
    int status;
    struct launch launch = {.argv = argv.items,
                            .input = STDIN_FILENO,
                            .output = STDOUT_FILENO,
                            .errors = STDERR_FILENO,
                            .settings = {"HEAPPROFILE"}};
    must(launch_run(&launch, &status, &error), &error);
    array_free(HEAP_ANALYSIS, &argv);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)
        raise(SIGPIPE);
    must(WIFEXITED(status) || launch_check("python3", status, -1, &error), &error);
    return WEXITSTATUS(status);
}

void present(const json_t *results, const char *folder, bool as_json)
{
    if (as_json && !folder) {
        results_print(results, stdout);
        return;
    }
    struct error error;
    int fd = file_open_scratch(&error);
    must(fd >= 0, &error);
    FILE *file = heap_checked(fdopen(fd, "w"));
    results_print(results, file);
    if (fflush(file) != 0 || ferror(file))
        die_with(ERROR_INPUT, "cannot write in %s: %s", file_temporary_folder(), strerror(errno));

    struct path input = path_of("/proc/%d/fd/%d", (int)getpid(), fd),
                output = path_of("--output=%s", folder ? folder : "");
    int status = script_run((const char *[]){"finish", input.text,
                                             as_json ? "--format=json" : "--format=table",
                                             folder ? output.text : NULL, NULL});
    fclose(file);
    if (status != 0)
        _Exit(status); /* the script has said why */
}

void require_report(const char *folder)
{
    struct error error;
    must(file_make_folder(folder, &error), &error);
    int status = script_run((const char *[]){"check", NULL});
    if (status != 0)
        _Exit(status);
}
