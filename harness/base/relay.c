#include "base/relay.h"

static void consume_given(void *context)
{
    struct relay *relay = context;
    relay->consume(relay->given.items, relay->given.count, relay->context);
}

void relay_give(struct relay *relay)
{
    background_wait(&relay->helper);
    __typeof__(relay->given) spent = relay->given;
    relay->given = relay->filling;
    relay->filling = spent;
    relay->filling.count = 0;
    background_start(&relay->helper, consume_given, relay);
}

void relay_finish(struct relay *relay)
{
    background_free(&relay->helper);
    if (relay->filling.count)
        relay->consume(relay->filling.items, relay->filling.count, relay->context);
    array_free(HEAP_ANALYSIS, &relay->filling);
    array_free(HEAP_ANALYSIS, &relay->given);
}
