/* Recognising code by its bits, without decoding it. */
#include "isa/aarch64/aarch64.h"

/* Zero past the end, which is no instruction that is looked for. */
static uint32_t word_at(Bytes code, size_t offset)
{
    return fits_within(offset, A64_WORD, code.size)
               ? (uint32_t)load_le(code.data + offset, A64_WORD)
               : 0;
}

static size_t landing_size(Bytes code)
{
    return a64_is_bti(word_at(code, 0)) ? A64_WORD : 0;
}

bool a64_stub_slot(Bytes code, uint64_t address, uint64_t *slot, uint32_t *size)
{
    /* The longest stub has six instructions, with a landing mark and the check of a signature. */
    enum { LONGEST = 24, IP1 = 17 };
    size_t at = landing_size(code);
    uint32_t page = word_at(code, at);
    uint32_t load = word_at(code, at + A64_WORD);
    if (a64_shape(page) != SHAPE_ADRP || (load & 0xffc003ff) != (0xf9400000 | A64_IP0 << 5 | IP1))
        return false;
    *slot = a64_target(page, address + at) + (uint64_t)bits_of(load, 10, 12) * 8;
    for (*size = (uint32_t)at + 3 * A64_WORD; *size <= LONGEST; *size += A64_WORD)
        if (word_at(code, *size - A64_WORD) == (A64_BR | IP1 << 5))
            return true;
    return false;
}

uint64_t a64_veneer_target(Bytes code, uint64_t address)
{
    const uint32_t jump = A64_BR | A64_IP0 << 5;
    size_t at = landing_size(code);
    uint32_t first = word_at(code, at);
    uint32_t second = word_at(code, at + 4);
    A64Shape shape = a64_shape(first);
    uint64_t named = a64_target(first, address + at);
    if (shape == SHAPE_JUMP)
        return named;
    if (shape == SHAPE_ADRP && a64_is_add_immediate(second) && word_at(code, at + 8) == jump)
        return named + bits_of(second, 10, 12);
    if (shape != SHAPE_LITERAL || !fits_within(named - address, 8, code.size))
        return 0;
    uint64_t literal = load_le(code.data + (named - address), 8);
    if (a64_shape(second) == SHAPE_ADR && word_at(code, at + 12) == jump)
        return literal + a64_target(second, address + at + 4);
    return second == jump ? literal : 0;
}

/* Pairs an `add` or a load with the latest `adrp` into its base, whatever lies between. */
static Candidate with_page(uint32_t word, uint64_t site, const uint64_t *pages)
{
    uint64_t page = pages[bits_of(word, 5, 5)];
    uint64_t offset = bits_of(word, 10, 12);
    if (page != UINT64_MAX && a64_is_add_immediate(word))
        return (Candidate){site, page + offset, FORM_PAGE_OFFSET};
    if (page != UINT64_MAX && a64_is_offset_access(word) && !bits_of(word, 26, 1))
        return (Candidate){site, page + (offset << (word >> 30)), FORM_MEMORY};
    return (Candidate){0};
}

void a64_scan(const ScanRequest *request, CandidateVec *found, Arena *arena)
{
    Range own = request->own;
    uint64_t pages[REGISTER_COUNT];
    memset(pages, 0xff, sizeof pages);
    for (uint64_t site = align_up(own.start, A64_WORD); site + A64_WORD <= own.end;
         site += A64_WORD) {
        uint32_t word = word_at(request->code, site - own.start);
        A64Shape shape = a64_shape(word);
        Candidate candidate = {0};
        if (shape == SHAPE_ADRP && request->lacks_relocations) {
            pages[bits_of(word, 0, 5)] = a64_target(word, site);
        } else if (shape == SHAPE_OTHER && request->lacks_relocations) {
            candidate = with_page(word, site, pages);
            if (candidate.form && bits_of(word, 0, 5) == bits_of(word, 5, 5))
                pages[bits_of(word, 0, 5)] = UINT64_MAX;
        } else if (shape == SHAPE_ADR) {
            candidate = (Candidate){site, a64_target(word, site), FORM_FIXED};
        } else if (shape != SHAPE_OTHER && shape != SHAPE_ADRP
                   && !range_contains(own, a64_target(word, site))) {
            candidate = (Candidate){site, a64_target(word, site),
                                    shape_is_branch(shape) ? FORM_BRANCH : FORM_MEMORY};
        }
        if (candidate.form && range_contains(request->reach, candidate.target))
            VEC_PUSH(arena, found, candidate);
    }
}

/* There are no short branches to look for, since a64_scan finds every branch. */
bool a64_may_branch_short(Bytes code, uint64_t address, Range targets)
{
    (void)code, (void)address, (void)targets;
    return false;
}

bool a64_checks_landings(const Image *image)
{
    return isa_features(&AARCH64, image) & GNU_PROPERTY_AARCH64_FEATURE_1_BTI;
}

/* Erratum 843419 of the Cortex-A53 needs an adrp in the last 8 bytes of a page, followed by a load
 * or store. */
bool a64_is_page_end_hazard(Bytes code)
{
    bool may_access =
        code.size < 2 * (size_t)A64_WORD || (word_at(code, A64_WORD) & 0x0a000000) == 0x08000000;
    return a64_shape(word_at(code, 0)) == SHAPE_ADRP && may_access;
}
