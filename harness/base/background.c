#include "base/background.h"

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        ; /* interrupted */
}

static void *serve(void *context)
{
    struct background *background = context;
    for (await(&background->given); background->function; await(&background->given)) {
        background->function(background->context);
        sem_post(&background->done);
    }
    background->counts = *heap_counts();
    return NULL;
}

void background_wait(struct background *background)
{
    if (background->is_busy)
        await(&background->done);
    background->is_busy = false;
}

void background_start(struct background *background, void (*function)(void *), void *context)
{
    background_wait(background);
    background->exists =
        background->exists ||
        (sem_init(&background->given, 0, 0) == 0 && sem_init(&background->done, 0, 0) == 0 &&
         pthread_create(&background->thread, NULL, serve, background) == 0);
    if (!background->exists) {
        function(context);
        return;
    }
    background->function = function;
    background->context = context;
    background->is_busy = true;
    sem_post(&background->given);
}

void background_free(struct background *background)
{
    if (!background->exists)
        return;
    background_wait(background);
    background->function = NULL;
    sem_post(&background->given);
    pthread_join(background->thread, NULL);
    heap_adopt(&background->counts);
    *background = (struct background){0};
}
