#include "watch/observers.h"

#include <assert.h>

void observers_add(struct observers *observers, struct observer observer)
{
    assert(observers->count < LENGTH(observers->items));
    observers->items[observers->count++] = observer;
}

static observer_set bit_of(const struct observers *observers, const struct observer *observer)
{
    return (observer_set)1 << (observer - observers->items);
}

bool observers_follow_releases(const struct observers *observers)
{
    bool any = false;
    observers_for_each(observer, observers)
        any |= observer->releasing != NULL;
    return any;
}

bool observers_follow_calls(const struct observers *observers)
{
    bool any = false;
    observers_for_each(observer, observers)
        any |= observer->calling != NULL;
    return any;
}

bool observers_have_ticks(const struct observers *observers)
{
    bool any = false;
    observers_for_each(observer, observers)
        any |= observer->tick != NULL;
    return any;
}

bool observers_want_reading(const struct observers *observers)
{
    bool any = false;
    observers_for_each(observer, observers)
        any |= observer->wants_reading && observer->wants_reading(observer->context);
    return any;
}

bool observers_own_signal(const struct observers *observers, pid_t tid, int number)
{
    observers_for_each(observer, observers) {
        if (observer->signalled && observer->signalled(observer->context, tid, number))
            return true;
    }
    return false;
}

observer_set observers_tell_call(const struct observers *observers, struct member *member,
                                 pid_t tid, const struct trap *trap)
{
    observer_set followers = 0;
    observers_for_each(observer, observers) {
        if (observer->calling && observer->calling(observer->context, member, tid, trap))
            followers |= bit_of(observers, observer);
    }
    return followers;
}

void observers_tell_return(const struct observers *observers, observer_set followers,
                           struct member *member, pid_t tid, const struct trap *trap,
                           int64_t result)
{
    observers_for_each(observer, observers) {
        if (followers & bit_of(observers, observer))
            observer->returned(observer->context, member, tid, trap, result);
    }
}

observer_set observers_wanting_still(const struct observers *observers,
                                     const struct footprint *footprint, enum occasion occasion)
{
    observer_set askers = 0;
    observers_for_each(observer, observers) {
        if (observer->wants_still && observer->wants_still(observer->context, footprint, occasion))
            askers |= bit_of(observers, observer);
    }
    return askers;
}

void observers_tell_still(const struct observers *observers, observer_set askers, struct tree *tree,
                          const struct footprint *footprint, bool is_final)
{
    observers_for_each(observer, observers) {
        if (askers & bit_of(observers, observer))
            observer->still(observer->context, tree, footprint, is_final);
    }
}
