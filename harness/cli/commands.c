#include "cli/commands.h"

#include "base/file.h"
#include "bench/plugin.h"
#include "symbols/demangle.h"

#include <errno.h>
#include <stdlib.h>

struct symbol_options option_symbols(const struct arguments *arguments)
{
    return (struct symbol_options){.symfs = option_text(arguments, "symfs", NULL),
                                   .kallsyms = option_text(arguments, "kallsyms", NULL),
                                   .disabled = option_flag(arguments, "no-symbols")};
}

struct trace_input option_input(const struct arguments *arguments, const char *path)
{
    demangle_keep_parameters(option_flag(arguments, "parameters"));
    struct trace_input input;
    struct symbol_options given = option_symbols(arguments);
    struct error error;
    must(input_find(&input, path, &given, &error), &error);
    return input;
}

void claim_output(const struct arguments *arguments, const char *output,
                  const struct output_kind *kind)
{
    struct words inputs = option_words(arguments, "plugin");
    words_add(&inputs, option_text(arguments, "input", ""));
    words_add(&inputs, option_text(arguments, "kallsyms", ""));
    words_add(&inputs, option_text(arguments, "budgets", ""));
    for (size_t i = 0; !arguments->command->operand_choices && i < arguments->operands.count; i++)
        words_add(&inputs, arguments->operands.items[i]);
    array_for_each(char *, input, &inputs.list) {
        if (file_is_same(*input, output))
            die_with(ERROR_INPUT, "writing %s would destroy the input %s", output, *input);
    }
    words_free(&inputs);
    if (same_text(output, "-"))
        die_of_usage(arguments, "this output must be a file, not -");
    struct error error;
    must(output_may_replace(output, kind, &error), &error);
}

/* Returns the first strategy that they bring, or NULL. */
static const struct strategy *load_plugins(const struct arguments *arguments)
{
    size_t known = registry_position(&strategies, NULL);
    struct error error;
    const struct given_option *given;
    for (size_t i = 0; (given = option_nth(arguments, "plugin", i)); i++)
        must(plugin_load(given->values[0], &error), &error);
    return registry_at(&strategies, known);
}

static const void *strategy_of(const char *word)
{
    struct error error;
    const struct strategy *strategy = strategy_choose(word, &error);
    must(strategy, &error);
    return strategy;
}

const struct strategy *option_strategy(const struct arguments *arguments, const char *fallback)
{
    const struct strategy *loaded = load_plugins(arguments);
    return strategy_of(option_text(arguments, "strategy", loaded ? loaded->name : fallback));
}

struct choices option_strategies(const struct arguments *arguments)
{
    load_plugins(arguments);
    return option_choices_or(arguments, "strategy", "all", strategy_of);
}

static const void *allocator_by_path(const char *word)
{
    static struct choices made; /* they last as long as those of the registry */
    static struct words paths;
    struct path path;
    if (!strchr(word, '/') && !strstr(word, ".so"))
        return NULL;
    if (!realpath(word, path.text))
        die_with(ERROR_INPUT, "--allocator %s: %s", word, strerror(errno));
    if (strpbrk(path.text, " :"))
        die_with(ERROR_INPUT,
                 "--allocator %s: LD_PRELOAD cannot name a path with a space or a colon", word);
    struct allocator *allocator = heap_new(HEAP_ANALYSIS, struct allocator);
    *allocator = allocator_at(words_add(&paths, path.text));
    allocator->name = words_add(&paths, base_name(word));
    choices_add(&made, allocator);
    return allocator;
}

const struct allocator *option_allocator(const struct arguments *arguments)
{
    const char *word = option_text(arguments, "allocator", glibc_allocator.name);
    const struct allocator *allocator = allocator_by_path(word);
    return allocator ? allocator : choose(&allocators, word);
}

struct choices option_allocators(const struct arguments *arguments, const char *fallback)
{
    return option_choices_or(arguments, "allocator", fallback, allocator_by_path);
}

bool option_insists_on_allocators(const struct arguments *arguments)
{
    struct words words = option_words(arguments, "allocator");
    bool insists = words.list.count && !words_contain(&words, "all");
    words_free(&words);
    return insists;
}
