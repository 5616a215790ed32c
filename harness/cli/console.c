#include "cli/console.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/path.h"
#include "base/sink.h"
#include "base/temporary.h"
#include "base/text.h"
#include "bench/plugin.h"
#include "process/launch.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_LOGGED_SECONDS 2.0
#define LOGGED_SECONDS_MAX 30.0

#define RED "\033[1;31m"
#define YELLOW "\033[1;33m"
#define PLAIN "\033[0m"

enum {
    PROGRESS_COLUMNS = 78
};

static bool shows_progress;
static struct sink standard_output = {STDOUT_FILENO};

static void clean_up(void)
{
    launch_interrupt();
    temporary_remove_all();
}

static void on_signal(int number)
{
    clean_up();
    signal(number, SIG_DFL);
    raise(number);
}

static void on_suspension(int number)
{
    (void)number;
    int code = errno;
    launch_suspend();
    errno = code;
}

static void on_crash(int number)
{
    const char *words[] = {"mapbench: error: the plug-in ", plugin_running(), " crashed (SIG",
                           sigabbrev_np(number), "); 'mapbench verify' may show why\n"};
    if (!words[1])
        on_signal(number);
    for (size_t i = 0; words[1] && i < LENGTH(words); i++)
        file_write_all(STDERR_FILENO, words[i], strlen(words[i]));
    if (words[1]) {
        clean_up();
        _exit(ERROR_MEASUREMENT);
    }
}

__attribute__((unused)) static void catch_crashes(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
    static char stack[1 << 16]; /* the crash may be that of the usual one */
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < LENGTH(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_ONSTACK},
                  NULL);
}

static void on_exhaustion(void)
{
    static const char message[] = "mapbench: error: out of memory\n";
    clean_up();
    _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0 ? ERROR_INPUT : ERROR_MEASUREMENT);
}

static bool is_capable_terminal(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && same_text(terminal, "dumb"));
}

static void say(const char *colour, const char *label, const char *text)
{
    const char *no_colour = getenv("NO_COLOR");
    bool coloured = *colour && is_capable_terminal() && !(no_colour && *no_colour);
    progress_clear();
    fprintf(stderr, "mapbench: %s%s%s", coloured ? colour : "", label, coloured ? PLAIN : "");
    text_write_name(stderr, text, "");
    fputc('\n', stderr);
}

static void show_progress(const char *text)
{
    char line[PROGRESS_COLUMNS + 1];
    text_format(line, sizeof line, "%s", text);
    fputs("\r\033[K", stderr);
    text_write_name(stderr, line, "");
    fflush(stderr);
    shows_progress = true;
}

/* A log keeps every line, so it gets few, and none from work that is soon over. */
static void log_progress(const char *text)
{
    static char latest[2 * PROGRESS_COLUMNS];
    static double started, next = FIRST_LOGGED_SECONDS;
    if (*text)
        text_format(latest, sizeof latest, "%s", text);
    started = started ? started : clock_seconds();
    double elapsed = clock_seconds() - started;
    if (elapsed < next || !*latest)
        return;
    say("", path_of("[%.0f s] ", elapsed).text, latest);
    next = elapsed + MIN(elapsed, LOGGED_SECONDS_MAX);
}

static void on_notice(enum notice_kind kind, const char *text)
{
    if (kind == NOTICE_WARNING)
        say(YELLOW, "warning: ", text);
    else if (kind == NOTICE_NOTE)
        say("", "", text);
    else if (!is_capable_terminal())
        log_progress(text);
    else if (kind == NOTICE_PROGRESS)
        show_progress(text);
}

static void handle_unless_ignored(int number, struct sigaction action)
{
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

void console_init(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < LENGTH(fatal); i++)
        handle_unless_ignored(fatal[i], action);
    handle_unless_ignored(SIGTSTP,
                          (struct sigaction){.sa_handler = on_suspension, .sa_flags = SA_RESTART});
    signal(SIGXFSZ, SIG_IGN); /* so that it is an ordinary write error */
#ifndef __SANITIZE_ADDRESS__
    catch_crashes();
#endif
    notice_listen(on_notice);
    heap_on_exhaustion(on_exhaustion);
    setvbuf(stderr, NULL, _IOLBF, 0);
}

void progress_clear(void)
{
    if (shows_progress) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    shows_progress = false;
}

void die_with(enum error_kind kind, const char *format, ...)
{
    fflush(stdout);
    char text[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    say(RED, "error: ", text);
    clean_up();
    _exit((int)kind);
}

void die(const struct error *error)
{
    die_with(error->kind, "%s", error->text);
}

void console_open_output(void)
{
    stdout = sink_open(&standard_output);
    if (isatty(STDOUT_FILENO))
        setvbuf(stdout, NULL, _IOLBF, 0);
}

void console_check_output(void)
{
    fflush(stdout);
    if (standard_output.failure)
        die_with(ERROR_INPUT, "cannot write to standard output: %s",
                 strerror(standard_output.failure));
}

void print_name(const char *name, size_t width)
{
    static const char spaces[] = "                                ";
    for (size_t used = text_write_name(stdout, name, ""); used < width; used += sizeof spaces - 1)
        fwrite_unlocked(spaces, 1, MIN(width - used, sizeof spaces - 1), stdout);
}
