#include "spaces/map_tree.h"

/*
 * Every function here consumes the references that it is given, and returns one. None that
 * allocates is recursive: each path down the tree would be a call stack of its own in a heap
 * profile, and gperftools cuts its dumps after a few thousand.
 */
enum {
    DEPTH_MAX = 80 /* a subtree has at most 3/4 of its parent's weight, and that is below 2^32 */
};

struct path {
    struct node *nodes[DEPTH_MAX];
    size_t depth;
};

struct edit {
    const struct node_type *type;
    uint64_t *counters;
};

struct halves {
    struct node *below, *rest;
};

static size_t weight(const struct node *node)
{
    return tree_count(node) + 1;
}

static bool balanced(size_t a, size_t b)
{
    return a <= 3 * b && b <= 3 * a;
}

static struct node *attach(struct node *left, struct node *node, struct node *right)
{
    node->left = left;
    node->right = right;
    node->count = (uint32_t)(tree_count(left) + 1 + tree_count(right));
    return node;
}

static struct node *retain(struct node *node)
{
    if (node)
        node->refs++;
    return node;
}

static struct node *duplicate(const struct edit *edit, const struct node *node)
{
    struct node *copy = edit->type->duplicate(node);
    copy->refs = 1;
    edit->counters[MAPS_COPIED]++;
    return copy;
}

/* A node like this one that may be changed. */
static struct node *own(const struct edit *edit, struct node *node)
{
    if (node->refs == 1)
        return node;
    node->refs--;
    return attach(retain(node->left), duplicate(edit, node), retain(node->right));
}

static struct node *rotate_left(const struct edit *edit, struct node *node)
{
    struct node *top = own(edit, node->right);
    return attach(attach(node->left, node, top->left), top, top->right);
}

static struct node *rotate_right(const struct edit *edit, struct node *node)
{
    struct node *top = own(edit, node->left);
    return attach(top->left, top, attach(top->right, node, node->right));
}

static bool one_rotation_suffices(const struct node *light, const struct node *inner,
                                  const struct node *outer)
{
    return balanced(weight(light), weight(inner)) &&
           balanced(weight(light) + weight(inner), weight(outer));
}

/* Like attach, for sides that a join has left a little out of balance. */
static struct node *rebalance(const struct edit *edit, struct node *left, struct node *node,
                              struct node *right)
{
    if (right && weight(right) > 3 * weight(left)) {
        if (right->left && !one_rotation_suffices(left, right->left, right->right))
            right = rotate_right(edit, right);
        return rotate_left(edit, attach(left, node, right));
    }
    if (left && weight(left) > 3 * weight(right)) {
        if (left->right && !one_rotation_suffices(right, left->right, left->left))
            left = rotate_left(edit, left);
        return rotate_right(edit, attach(left, node, right));
    }
    return attach(left, node, right);
}

/* One balanced tree from two of any size and an owned node that lies between them. */
static struct node *join(const struct edit *edit, struct node *left, struct node *node,
                         struct node *right)
{
    struct path path;
    bool down_left = weight(left) > weight(right);
    struct node **heavy = down_left ? &left : &right, *light = down_left ? right : left;
    for (path.depth = 0; *heavy && weight(*heavy) > 3 * weight(light);) {
        struct node *step = path.nodes[path.depth++] = own(edit, *heavy);
        *heavy = down_left ? step->right : step->left;
    }
    for (attach(left, node, right); path.depth--;) {
        struct node *step = path.nodes[path.depth];
        node = rebalance(edit, down_left ? step->left : node, step, down_left ? node : step->right);
    }
    return node;
}

static uint64_t start_of(const struct edit *edit, const struct node *node)
{
    return edit->type->mapping(node)->start;
}

/* Takes ownership of the nodes on the way to where `address` belongs. */
static void descend(const struct edit *edit, struct node *node, uint64_t address, struct path *path)
{
    for (path->depth = 0; node; node = start_of(edit, node) < address ? node->right : node->left)
        node = path->nodes[path->depth++] = own(edit, node);
}

/* Parts the mappings that start below `address` from the rest. */
static struct halves split(const struct edit *edit, struct node *root, uint64_t address)
{
    struct path path;
    struct halves halves = {0};
    for (descend(edit, root, address, &path); path.depth--;) {
        struct node *node = path.nodes[path.depth];
        if (start_of(edit, node) < address)
            halves.below = join(edit, node->left, node, halves.below);
        else
            halves.rest = join(edit, halves.rest, node, node->right);
    }
    return halves;
}

static struct node *create(const struct edit *edit, const struct mapbench_mapping *mapping)
{
    struct node *node = edit->type->create(mapping);
    node->refs = 1;
    return attach(NULL, node, NULL);
}

/* Adds a mapping that overlaps none. */
static struct node *insert(const struct edit *edit, struct node *root, struct node *added)
{
    struct path path;
    uint64_t start = start_of(edit, added);
    for (descend(edit, root, start, &path); path.depth--;) {
        struct node *node = path.nodes[path.depth];
        bool is_right = start_of(edit, node) < start;
        added =
            rebalance(edit, is_right ? node->left : added, node, is_right ? added : node->right);
    }
    return added;
}

/* Shrinks a mapping to `part` of itself. */
static void trim(const struct edit *edit, struct node **link, const struct mapbench_mapping *part)
{
    while (*link) {
        struct node *node = *link = own(edit, *link);
        const struct mapbench_mapping *mapping = edit->type->mapping(node);
        if (part->start >= mapping->start && part->start < mapping->end) {
            edit->type->rewrite(node, part, edit->counters);
            return;
        }
        link = part->start < mapping->start ? &node->left : &node->right;
    }
}

/*
 *     before   |--- head ---|  |- gone -|  |--- tail ---|
 *     new            |=========================|
 *     after    |head-|=========================|--tail--|      head and tail may be one map
 */
struct node *tree_map(const struct node_type *type, struct node *root,
                      const struct mapbench_mapping *mapping, uint64_t *counters)
{
    const struct edit *edit = &(struct edit){type, counters};
    const struct mapbench_mapping *first = tree_next(type, root, mapping->start);
    if (!first || first->start >= mapping->end)
        return insert(edit, root, create(edit, mapping));

    const struct mapbench_mapping *last = tree_next(type, root, mapping->end);
    bool has_head = first->start < mapping->start;
    bool has_tail = last && last->start < mapping->end;
    bool one_map = has_head && first == last;
    struct mapbench_mapping head = *first, tail = has_tail ? *last : *first;
    head.end = mapping->start;
    tail.pgoff += mapping->end - tail.start;
    tail.start = mapping->end;
    if (has_head)
        trim(edit, &root, &head);
    if (one_map)
        root = insert(edit, root, create(edit, &tail));
    else if (has_tail)
        trim(edit, &root, &tail);

    struct halves low = split(edit, root, mapping->start);
    struct halves high = split(edit, low.rest, mapping->end);
    tree_release(type, high.below);
    return join(edit, low.below, create(edit, mapping), high.rest);
}

struct node *tree_copy(const struct node_type *type, const struct node *root, uint64_t *counters)
{
    /* A fresh copy still points to the original's children, which then get their turn. */
    struct node *copy = (struct node *)root, **pending[DEPTH_MAX + 1] = {&copy};
    for (size_t count = root != NULL; count;) {
        struct node **link = pending[--count], *original = *link;
        struct node *node = *link = duplicate(&(struct edit){type, counters}, original);
        node->left = original->left;
        node->right = original->right;
        node->count = original->count;
        if (node->right)
            pending[count++] = &node->right;
        if (node->left)
            pending[count++] = &node->left;
    }
    return copy;
}

void tree_release(const struct node_type *type, struct node *root)
{
    if (!root || --root->refs)
        return;
    tree_release(type, root->left);
    tree_release(type, root->right);
    type->destroy(root);
}

size_t tree_space_count(void *instance, const struct mapbench_space *space)
{
    (void)instance;
    return tree_count(space->maps);
}
