#include "heap/accounts_observer.h"

static void began(void *accounts, struct tree *tree, struct member *member)
{
    (void)accounts, (void)tree;
    accounts_began(member);
}

static void releasing(void *accounts, struct tree *tree, struct member *member)
{
    accounts_releasing(accounts, tree, member);
}

static void ending(void *accounts, struct tree *tree, struct member *member)
{
    (void)tree;
    accounts_ending(accounts, member);
}

static void ended(void *accounts, struct tree *tree, struct member *member)
{
    accounts_ended(accounts, tree, member);
}

static void forked(void *accounts, struct tree *tree, struct member *child)
{
    accounts_forked(accounts, tree, child);
}

static void tick(void *accounts, struct tree *tree)
{
    accounts_tick(accounts, tree);
}

static void final(void *accounts, struct tree *tree)
{
    accounts_final(accounts, tree);
}

static void sandboxing(void *accounts, struct member *member)
{
    accounts_sandboxing(accounts, member);
}

struct observer accounts_observer(struct accounts *accounts)
{
    return (struct observer){
        accounts, began, releasing, ending, ended, forked, tick, final, .sandboxing = sandboxing};
}
