#include "bench/bench.h"
#include "bench/worker.h"
#include "cli/commands.h"
#include "cli/scripts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const struct registry commands =
    REGISTRY("command", &run_command, &diff_command, &gate_command, &render_command, &elf_command,
             &explain_command, &report_command, &slim_command, &buildids_command, &bench_command,
             &replay_command, &synth_command, &verify_command);

static void print_usage(FILE *file)
{
    fputs(
        "Usage: mapbench COMMAND [OPTIONS] ...\n\n"
        "Says how much memory a program needs, who holds it, and what can be saved.\n\nCommands:\n",
        file);
    registry_for_each(struct command, command, &commands)
        fprintf(file, "  %-10s%s\n", command->name, command->summary);
    fputs("\nSee 'mapbench COMMAND --help' for each, and 'mapbench --version'.\n"
          "\nExample:\n  mapbench run --profile './app input'\n",
          file);
}

static int dispatch(const char **line)
{
    if (!line[1]) {
        print_usage(stderr);
        return ERROR_INPUT;
    }
    if (same_text(line[1], "--version")) {
        puts("mapbench " MAPBENCH_VERSION);
        return EXIT_SUCCESS;
    }
    if (same_text(line[1], "--catalog")) {
        catalog_write(stdout);
        return EXIT_SUCCESS;
    }
    if (same_text(line[1], "--help") || same_text(line[1], "-h") || same_text(line[1], "help")) {
        if (line[2])
            return dispatch((const char *[]){line[0], line[2], "--help", NULL});
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    struct arguments arguments;
    arguments_parse(&arguments, choose(&commands, line[1]), line);
    int status = arguments.command->run(&arguments);
    arguments_free(&arguments);
    return status;
}

/* Otherwise the next file to be opened would take the place of a closed one. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
            open("/dev/null",
                 fd == STDOUT_FILENO ? O_RDONLY : O_RDWR); /* so that output still fails */
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    console_init();
    if (argc > 1 && same_text(argv[1], WORKER_COMMAND))
        return job_serve((const char *const *)argv + 2, worker_measure) ? EXIT_SUCCESS
                                                                        : ERROR_MEASUREMENT;
    console_open_output();
    /* libdw asks the servers in DEBUGINFOD_URLS for debug files, by default for ever. */
    if (getenv("DEBUGINFOD_URLS")) {
        setenv("DEBUGINFOD_TIMEOUT", "10", false);
        setenv("DEBUGINFOD_MAXTIME", "120", false);
    }
    workloads_register();
    if (argc < 1)
        return ERROR_INPUT;
    /* Results record the command line, and should not depend on where mapbench is installed. */
    const char **line = (const char **)argv;
    line[0] = "mapbench";
    int status = dispatch(line);
    console_check_output();
    return status;
}
