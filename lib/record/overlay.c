#include "record/overlay.h"

/* A trace is a few thousand instructions long, and seldom touches this many pages. */
enum { MAX_PAGES = 512, SLOT_COUNT = 2 * MAX_PAGES, LINE_SIZE = 64 };

typedef struct {
    uint64_t address;
    uint64_t touched_lines;
    bool has_unknowns; /* until then, `is_unknown` holds anything */
    uint8_t bytes[OVERLAY_PAGE_SIZE];
    bool is_unknown[OVERLAY_PAGE_SIZE];
} OverlayPage;

struct Overlay {
    TargetMemory *target;
    unsigned page_count, line_count;
    uint16_t slots[SLOT_COUNT]; /* a hash table of page numbers, counted from 1 */
    OverlayPage pages[MAX_PAGES];
};

Overlay *overlay_create(Arena *arena)
{
    return ARENA_NEW(arena, Overlay, 1);
}

void overlay_reset(Overlay *overlay, TargetMemory *target)
{
    overlay->target = target;
    overlay->page_count = overlay->line_count = 0;
    memset(overlay->slots, 0, sizeof overlay->slots);
}

unsigned overlay_line_count(const Overlay *overlay)
{
    return overlay->line_count;
}

static void mark_page(OverlayPage *page, bool is_unknown)
{
    page->has_unknowns = true;
    memset(page->is_unknown, is_unknown, sizeof page->is_unknown);
}

static void copy_page(Overlay *overlay, uint64_t address)
{
    OverlayPage *page = &overlay->pages[overlay->page_count++];
    page->address = address;
    page->touched_lines = 0;
    page->has_unknowns = false;
    if (!target_memory_read(overlay->target, address, sizeof page->bytes, page->bytes))
        mark_page(page, true);
}

/* NULL if there is no room for it. */
static inline OverlayPage *touch(Overlay *overlay, uint64_t address)
{
    uint64_t offset = address % OVERLAY_PAGE_SIZE, start = address - offset;
    size_t slot = (start * UINT64_C(0x9e3779b97f4a7c15) >> 40) % SLOT_COUNT;
    while (overlay->slots[slot] && overlay->pages[overlay->slots[slot] - 1].address != start)
        slot = (slot + 1) % SLOT_COUNT;
    if (!overlay->slots[slot]) {
        if (overlay->page_count == MAX_PAGES)
            return NULL;
        copy_page(overlay, start);
        overlay->slots[slot] = (uint16_t)overlay->page_count;
    }
    OverlayPage *page = &overlay->pages[overlay->slots[slot] - 1];
    uint64_t line = UINT64_C(1) << offset / LINE_SIZE;
    overlay->line_count += !(page->touched_lines & line);
    page->touched_lines |= line;
    return page;
}

/* The usual sizes need no call. */
static inline void copy_access(void *to, const void *from, unsigned size)
{
    if (size == 8)
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, size);
}

ByteMask overlay_load(Overlay *overlay, uint64_t address, unsigned size, void *bytes)
{
    ByteMask known = 0;
    for (unsigned done = 0, chunk; done < size; done += chunk) {
        unsigned offset = (address + done) % OVERLAY_PAGE_SIZE;
        chunk = MIN(size - done, OVERLAY_PAGE_SIZE - offset);
        const OverlayPage *page = touch(overlay, address + done);
        if (!page)
            break;
        copy_access((uint8_t *)bytes + done, page->bytes + offset, chunk);
        known |= all_bytes(chunk) << done;
        for (unsigned i = 0; page->has_unknowns && i < chunk; i++)
            known ^= (ByteMask)page->is_unknown[offset + i] << (done + i);
    }
    return known;
}

void overlay_store(Overlay *overlay, uint64_t address, unsigned size, const void *bytes,
                   ByteMask known)
{
    for (unsigned done = 0, chunk; done < size; done += chunk) {
        unsigned offset = (address + done) % OVERLAY_PAGE_SIZE;
        chunk = MIN(size - done, OVERLAY_PAGE_SIZE - offset);
        OverlayPage *page = touch(overlay, address + done);
        if (!page)
            break;
        copy_access(page->bytes + offset, (const uint8_t *)bytes + done, chunk);
        if (!page->has_unknowns && ~known & all_bytes(size))
            mark_page(page, false);
        for (unsigned i = 0; page->has_unknowns && i < chunk; i++)
            page->is_unknown[offset + i] = !(known >> (done + i) & 1);
    }
}
