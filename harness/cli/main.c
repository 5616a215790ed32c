#include "cli/commands.h"
#include "cli/job.h"

#include <stdlib.h>

static const struct command *const commands[] = {
    &bench_command,   &replay_command, &synth_command,    &report_command,
    &explain_command, &slim_command,   &buildids_command, &run_command,
    &elf_command,     &gate_command,   &render_command,
};

static void print_usage(FILE *file)
{
    fputs(
        "Usage: mapbench COMMAND [OPTIONS] ...\n\n"
        "Measures the memory of perf's thread and map model, and of real programs.\n\nCommands:\n",
        file);
    for (size_t i = 0; i < LENGTH(commands); i++)
        fprintf(file, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nSee 'mapbench COMMAND --help' for each, and 'mapbench --version'.\n"
          "\nExample:\n  mapbench explain perf.data\n",
          file);
}

static const struct command *command_named(const char *name)
{
    struct choices choices = {.what = "command", .count = LENGTH(commands)};
    for (size_t i = 0; i < LENGTH(commands); i++)
        choices.names[i] = commands[i]->name;
    return commands[choose_one(&choices, name)];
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
    if (same_text(line[1], "--help") || same_text(line[1], "-h") || same_text(line[1], "help")) {
        if (line[2])
            return dispatch((const char *[]){line[0], line[2], "--help", NULL});
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    struct arguments arguments;
    arguments_parse(&arguments, command_named(line[1]), line);
    int status = arguments.command->run(&arguments);
    arguments_free(&arguments);
    return status;
}

int main(int argc, char **argv)
{
    console_init();
    if (argc == 3 && same_text(argv[1], WORKER_COMMAND))
        return worker_main((int)strtol(argv[2], NULL, 10));
    if (argc < 1)
        return ERROR_INPUT;
    /* Results record the command line, and should not depend on where mapbench is installed. */
    const char **line = (const char **)argv;
    line[0] = "mapbench";
    int status = dispatch(line);
    console_check_output();
    return status;
}
