#include "program/references.h"

#include "support/sort.h"

ReferenceVec references_within(const ReferenceVec *all, Range sites)
{
    size_t first = LOWER_BOUND(all->items, all->count, site, sites.start);
    if (first == all->count)
        return (ReferenceVec){0};
    Reference *items = all->items + first;
    return (ReferenceVec){.items = items,
                          .count = LOWER_BOUND(items, all->count - first, site, sites.end)};
}
