// A std::map of shared entries for each process, as in profilers written in C++. A fork copies the
// map's nodes and shares the entries, which never change.
//
//     c++ -shared -fPIC -O2 -g stdmap.cc $(pkg-config --cflags mapbench) -o stdmap.so
#include <map>
#include <mapbench.h>
#include <memory>

namespace
{

using ByEnd = std::map<uint64_t, std::shared_ptr<const mapbench_mapping>>;

ByEnd *maps_of(const mapbench_space *space)
{
    return static_cast<ByEnd *>(space->maps);
}

void add(ByEnd &maps, const mapbench_mapping &mapping)
{
    maps.emplace(mapping.end, std::make_shared<const mapbench_mapping>(mapping));
}

void stdmap_inherit(void *, mapbench_space *child, mapbench_space *parent)
{
    if (parent->maps)
        child->maps = new ByEnd(*maps_of(parent));
}

void stdmap_map(void *, mapbench_space *space, const mapbench_mapping *mapping)
{
    if (!space->maps)
        space->maps = new ByEnd;
    ByEnd &maps = *maps_of(space);
    auto at = maps.upper_bound(mapping->start);
    while (at != maps.end() && at->second->start < mapping->end) {
        mapbench_mapping left = *at->second, right = left;
        at = maps.erase(at);
        left.end = mapping->start;
        right.pgoff += mapping->end - right.start;
        right.start = mapping->end;
        if (left.start < left.end)
            add(maps, left);
        if (right.start < right.end)
            add(maps, right);
    }
    add(maps, *mapping);
}

const mapbench_mapping *stdmap_next(void *, const mapbench_space *space, uint64_t address)
{
    if (!space->maps)
        return nullptr;
    auto at = maps_of(space)->upper_bound(address);
    return at == maps_of(space)->end() ? nullptr : at->second.get();
}

size_t stdmap_count(void *, const mapbench_space *space)
{
    return space->maps ? maps_of(space)->size() : 0;
}

void stdmap_clear(void *, mapbench_space *space)
{
    delete maps_of(space);
    space->maps = nullptr;
}

const mapbench_storage storage = {MAPBENCH_INTERFACE,
                                  "stdmap",
                                  "a fork copies a std::map, whose entries are shared",
                                  {},
                                  nullptr,
                                  nullptr,
                                  stdmap_inherit,
                                  stdmap_map,
                                  stdmap_next,
                                  stdmap_count,
                                  stdmap_clear};

} // namespace

const mapbench_storage *const mapbench_storages[] = {&storage, nullptr};
