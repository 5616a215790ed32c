#include "base/file.h"
#include "cli/commands.h"
#include "cli/present.h"
#include "cli/run_request.h"
#include "cli/scripts.h"
#include "process/preload.h"
#include "profile/profiles.h"
#include "run/commits.h"
#include "run/revisions.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const struct registry profilers = REGISTRY(
    "profiler", WORD(EXACT_PROFILER), WORD(PAGE_PROFILER), WORD("gperftools"), WORD("jemalloc"));

static void choose_profilers(const struct arguments *arguments, struct run_options *options)
{
    options->records_stacks =
        option_flag(arguments, "bisect") ||
        (option_flag(arguments, "profile") && !option_flag(arguments, "profiler"));
    options->pages = option_flag(arguments, "profile") ? PAGES_IF_ALLOWED : PAGES_NEVER;
    if (option_flag(arguments, "profiler")) {
        struct choices chosen = option_choices(arguments, "profiler", "all");
        options->records_stacks |= choices_have(&chosen, choose(&profilers, EXACT_PROFILER));
        bool is_all = same_text(option_text(arguments, "profiler", ""), "all");
        options->pages = !choices_have(&chosen, choose(&profilers, PAGE_PROFILER)) ? PAGES_NEVER
                         : is_all ? PAGES_IF_ALLOWED
                                  : PAGES_ALWAYS;
        registry_for_each(struct allocator, allocator, &allocators) {
            if (allocator->profiler &&
                choices_have(&chosen, choose(&profilers, allocator->profiler->name)))
                choices_add(&options->profiled_allocators, allocator);
        }
        choices_free(&chosen);
    }
    if (options->executes_once && options->profiled_allocators.list.count)
        die_of_usage(arguments, "with --once, only the profilers exact and pages can be used");
}

static int stop_signal(const struct arguments *arguments)
{
    const char *word = option_text(arguments, "stop-signal", "TERM");
    const char *name = strncasecmp(word, "SIG", 3) == 0 ? word + 3 : word;
    if (option_flag(arguments, "stop-signal") && !option_flag(arguments, "duration") &&
        !option_flag(arguments, "load"))
        die_of_usage(arguments, "--stop-signal needs --duration or --load");
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigabbrev_np(number) && (strcasecmp(name, sigabbrev_np(number)) == 0 ||
                                     same_text(name, path_of("%d", number).text)))
            return number;
    die_of_usage(arguments, "--stop-signal takes a signal such as TERM or 2, not '%s'", word);
}

static void check_attaching(const struct arguments *arguments, const struct run_options *options)
{
    static const char *const fitting[] = {
        "pid",          "duration", "profile", "profiler", "wrapper",
        "command-name", "output",   "json",    "verbose",  NULL};
    array_for_each(const struct given_option, given, &arguments->options) {
        const char *const *name = fitting;
        while (*name && !same_text(*name, given->option->name))
            name++;
        if (!*name)
            die_of_usage(arguments, "--%s does not go with --pid, which starts nothing",
                         given->option->name);
    }
    if (arguments->operands.count)
        die_of_usage(arguments, "give --pid or a command, not both");
    if (!options->watch.serving.duration_seconds)
        die_of_usage(arguments, "--pid needs --duration, to say how long to watch");
    if (option_flag(arguments, "profiler") &&
        (options->records_stacks || options->profiled_allocators.list.count))
        die_of_usage(arguments, "a running process can only be profiled with --profiler pages");
}

static struct run_options read_options(const struct arguments *arguments, struct words *kept)
{
    bool once = option_flag(arguments, "once");
    struct run_options options = {
        .allocators = option_allocators(arguments, glibc_allocator.name),
        .runs = option_number(arguments, "runs", once ? 1 : 5, 1, RUNS_MAX),
        .warmups = option_number(arguments, "warmup", 0, 0, RUNS_MAX),
        .watch = {option_real(arguments, "timeout", 0, 1e6),
                  {option_real(arguments, "duration", 0, 1e6), NULL, stop_signal(arguments)}},
        .input = option_text(arguments, "input", NULL),
        .repeat = run_request_line(arguments, false, kept),
        .finds_savings = option_flag(arguments, "savings"),
        .checks_output = option_flag(arguments, "check-output"),
        .executes_once = once,
        .is_steady = option_flag(arguments, "steady"),
        .ignores_failure = option_flag(arguments, "ignore-failure"),
    };
    if (option_flag(arguments, "watcher"))
        options.watch.watcher = choose(&watchers, option_text(arguments, "watcher", NULL));
    if (once && options.finds_savings)
        die_of_usage(arguments,
                     "--savings needs an execution of its own, so it cannot go with --once");
    choose_profilers(arguments, &options);
    if (option_flag(arguments, "pid"))
        check_attaching(arguments, &options);
    else if (!arguments->operands.count)
        die_of_usage(arguments, "run needs 'COMMAND'..., or --pid");
    else
        options.plan = run_request_plan(arguments);
    return options;
}

static struct revisions_request read_revisions(const struct arguments *arguments)
{
    const char *revisions = option_text(arguments, "revisions", NULL);
    struct revisions_request request = {.build = option_text(arguments, "build", NULL),
                                        .is_range = revisions && strstr(revisions, ".."),
                                        .bisects = option_flag(arguments, "bisect"),
                                        .percent = option_real(arguments, "bisect", 0, 1e6),
                                        .judge = script_judge_growth};
    struct error error;
    if (request.build && !revisions)
        die_of_usage(arguments, "--build needs --revisions; for one tree, use --setup");
    if (request.bisects && !request.is_range)
        die_of_usage(arguments, "--bisect needs --revisions A..B");
    must(!revisions || commits_list(revisions, request.bisects, &request.commits, &error), &error);
    return request;
}

static void warn_of_what_commands_lack(const struct run_options *options)
{
    int waiting = 0;
    if (!options->input && !isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 &&
        waiting > 0)
        warn("the commands did not get mapbench's standard input; give it to them with --input -");
    if (getenv("HEAPPROFILE"))
        warn("HEAPPROFILE was kept from the commands, as it would change their figures; use "
             "--profiler gperftools");
}

static int run(const struct arguments *arguments)
{
    bool profiles = option_flag(arguments, "profile") || option_flag(arguments, "profiler");
    struct study study;
    struct words kept = {0};
    struct choices asked = option_choices(arguments, "profiler", "all"); /* completion ends here */
    choices_free(&asked);
    /* Early, so that no failure leaves the folder's earlier results looking like this run's. */
    present_open(&study, arguments,
                 option_text(arguments, "output", profiles ? DEFAULT_OUTPUT_FOLDER : NULL));
    study.results.command = run_request_line(arguments, true, &kept);
    struct run_options options = read_options(arguments, &kept);
    struct revisions_request revisions = read_revisions(arguments);
    struct runner runner;
    runner_init(&runner, &study, &options);
    struct error error;
    pid_t pid = (pid_t)option_number(arguments, "pid", 0, 1, INT_MAX);
    struct path input;
    if (options.input) {
        must(file_make_rereadable(options.input, &input, &error), &error);
        options.input = input.text;
    }
    bool done =
        preload_keep_installed(&options.allocators, option_insists_on_allocators(arguments),
                               &error) &&
        preload_keep_installed(&options.profiled_allocators, true, &error) &&
        (pid ? runner_attach(&runner, pid, option_text(arguments, "command-name", NULL), &error)
         : revisions.commits.list.count ? revisions_measure(&runner, &revisions, &error)
                                        : runner_measure(&runner, NULL, &error)) &&
        runner_check_outputs_exist(&runner, &error);
    warn_of_what_commands_lack(&options);
    present_must(&study, done, &error);
    if (runner.death.kind)
        study.results.incomplete = runner.death.text;
    present_close(&study, arguments);
    must(!runner.death.kind, &runner.death);

    runner_free(&runner);
    run_plan_free(&options.plan);
    choices_free(&options.allocators);
    choices_free(&options.profiled_allocators);
    words_free(&revisions.commits);
    words_free(&kept);
    return runner.outputs_differ ? EXIT_VERDICT : EXIT_SUCCESS;
}

const struct command run_command = {
    .name = "run",
    .operands = "'COMMAND'...",
    .most_operands = SIZE_MAX,
    .summary = "measure and compare the memory of real programs",
    .description =
        "Runs the commands in turn, and compares each with the first. Each run executes a\n"
        "command twice: plainly for time and pages, and with a counting probe for the heap.\n"
        "A process tree is measured both by its largest process and as a whole. Each\n"
        "command is one argument, so quote it. It is split into words, as a shell would\n"
        "split it, and run without one. --setup, --load and --build go through a shell.",
    .example = "mapbench run --trace perf.data 'perf report -i {trace}' './perf report -i {trace}'",
    .options =
        (const struct option[]){
            {"runs", 'r', "N", "measured runs of each command (default: 5; with --once, 1)"},
            {"warmup", 'w', "N", "unmeasured runs before them (default: 0)"},
            {"once", 0, NULL, "execute once per run, with the probe, which adds to RSS and time"},
            {"prepare", 'p', "COMMAND",
             "run this before each execution; once for all, or once per command", .repeats = true},
            {"setup", 's', "COMMAND", "likewise, before all the runs of a command",
             .repeats = true},
            {"command-name", 'n', "NAME",
             "name a command in the results; names and commands pair up in order", .repeats = true},
            {"parameter-list", 'L', "VAR A,B,...",
             "repeat the commands with each value in place of {VAR}; \\, is a comma"},
            {"trace", 0, "FILE", "repeat the commands with each FILE in place of {trace}",
             .repeats = true},
            {"env", 0, "NAME[=VALUE]", "set a variable for the commands; it may hold a {VAR}",
             .repeats = true},
            {"input", 0, "FILE", "give each execution this standard input; - is mapbench's own"},
            {"shell", 'S', "SHELL", "run the commands through SHELL -c"},
            {"timeout", 0, "SECONDS", "fail if an execution takes longer"},
            {"ignore-failure", 'i', NULL, "measure commands that fail, too"},
            {"check-output", 0, NULL, "exit 1 unless the commands print the same"},
            {"steady", 0, NULL, "turn huge pages and address randomisation off"},
            {"watcher", 0, "NAME",
             "how the processes are followed (default: trace, or poll where that cannot work)",
             &watchers},
            {"allocator", 0, "NAME,...", "or paths of libraries, or all (default: glibc)",
             &allocators},
            {"duration", 0, "SECONDS", "the command is a server; stop it after this long"},
            {"pid", 0, "PID", "watch this running process and its descendants, for --duration"},
            {"load", 0, "COMMAND", "run this once the server listens; stop the server when it ends",
             .repeats = true},
            {"stop-signal", 0, "SIGNAL", "what stops the server (default: TERM)"},
            {"profile", 0, NULL, "say who holds each byte of the footprint, by call stack"},
            {"profiler", 0, "NAME,...", "profile with just these", &profilers},
            {"savings", 0, NULL,
             "say what need not be in memory: duplicates, unused fields, and more"},
            OPTION_WRAPPER,
            {"revisions", 0, "REVISIONS",
             "measure at the git commits A,B or A..B, in a scratch worktree"},
            {"build", 0, "COMMAND", "build each revision with this"},
            {"bisect", 0, "PERCENT",
             "find the first commit of A..B that grew this much, or began to leak"},
            {"output", 'o', "DIR",
             "write results.json and report.html (with a profile: " DEFAULT_OUTPUT_FOLDER ")"},
            OPTION_ALL_TABLES,
            OPTION_JSON,
            {0},
        },
    .run = run,
};
