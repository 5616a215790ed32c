#include "base/background.h"

void background_start(struct background *background, void *(*function)(void *), void *context)
{
    background_wait(background);
    background->is_running = pthread_create(&background->thread, NULL, function, context) == 0;
    if (!background->is_running)
        function(context);
}

void background_wait(struct background *background)
{
    if (background->is_running)
        pthread_join(background->thread, NULL);
    background->is_running = false;
}
