/* Recognising code by its bits, without decoding it. */
#include "isa/aarch64/aarch64.h"

/* Schedulers seldom put more instructions between two that belong together. The limit also keeps
 * the scans linear. */
enum { MOST_SCHEDULED_BETWEEN = 16 };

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

/* An offset counts in units of the size that is accessed. A whole vector has a bit of its own. */
static unsigned access_size_log2(uint32_t word)
{
    bool is_whole_vector = bits_of(word, 26, 1) && bits_of(word, 23, 1);
    return is_whole_vector ? 4 : word >> 30;
}

/* What an `add` or a load names, if its base holds `page`. That is taken to be the one of the
 * latest `adrp` into the base, whatever lies between. */
static Candidate with_page(uint32_t word, uint64_t site, uint64_t page)
{
    uint64_t offset = bits_of(word, 10, 12);
    if (page != UINT64_MAX && a64_is_add_immediate(word))
        return (Candidate){site, page + offset, FORM_PAGE_OFFSET};
    if (page != UINT64_MAX && a64_is_offset_access(word))
        return (Candidate){site, page + (offset << access_size_log2(word)), FORM_MEMORY};
    return (Candidate){0};
}

static void add_candidate(const ScanRequest *request, Candidate candidate, CandidateVec *found,
                          Arena *arena)
{
    Range reach = request->reach;
    if (candidate.form == FORM_PAGE)
        reach.start = page_of(reach.start);
    if (candidate.form && range_contains(reach, candidate.target))
        VEC_PUSH(arena, found, candidate);
}

/* gcc's large code model loads a fixed address from a word beside the function. */
static void scan_literals(const ScanRequest *request, CandidateVec *found, Arena *arena)
{
    enum { SIZE = sizeof(uint64_t) };
    Range own = request->own;
    for (uint64_t site = align_up(own.start, SIZE); site + SIZE <= own.end; site += SIZE) {
        uint64_t literal = load_le(request->code.data + (site - own.start), SIZE);
        add_candidate(request, (Candidate){site, without_tag(literal), FORM_ABSOLUTE_64}, found,
                      arena);
    }
}

/* It errs towards yes, since it does not know which fields of the instruction are registers. */
static bool may_name_register(uint32_t word, uint32_t number)
{
    return bits_of(word, 0, 5) == number || bits_of(word, 5, 5) == number
           || bits_of(word, 10, 5) == number || bits_of(word, 16, 5) == number;
}

/* Whether the instruction that completes the page which is set at `offset` follows in a straight
 * line. A compiler may instead hoist the `adrp` out of a loop, or outline the other half. */
static bool is_page_completed(Bytes code, size_t offset)
{
    enum { SYSTEM_OR_BRANCH_MASK = 0x1c000000, SYSTEM_OR_BRANCH = 0x14000000 };
    uint32_t number = bits_of(word_at(code, offset), 0, 5);
    for (size_t i = 1; i <= MOST_SCHEDULED_BETWEEN; i++) {
        uint32_t word = word_at(code, offset + i * A64_WORD);
        if (bits_of(word, 5, 5) == number
            && (a64_is_add_immediate(word) || a64_is_offset_access(word)))
            return true;
        if (!word || (word & SYSTEM_OR_BRANCH_MASK) == SYSTEM_OR_BRANCH)
            return false;
        if (may_name_register(word, number))
            return false;
    }
    return false;
}

/* To avoid erratum 843419, GNU ld turns an `adrp` into an `adr` of the same page. */
static bool sets_page(uint32_t word, A64Shape shape, uint64_t site)
{
    uint64_t target = shape == SHAPE_ADR ? a64_target(word, site) : 1;
    return shape == SHAPE_ADRP || target == page_of(target);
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
        if (request->lacks_relocations && sets_page(word, shape, site)) {
            uint64_t page = pages[bits_of(word, 0, 5)] = a64_target(word, site);
            if (!is_page_completed(request->code, site - own.start))
                add_candidate(request, (Candidate){site, page, FORM_PAGE}, found, arena);
        }
        if (shape == SHAPE_OTHER && request->lacks_relocations) {
            candidate = with_page(word, site, pages[bits_of(word, 5, 5)]);
            bool is_vector_access = candidate.form == FORM_MEMORY && bits_of(word, 26, 1);
            if (candidate.form && !is_vector_access && bits_of(word, 0, 5) == bits_of(word, 5, 5))
                pages[bits_of(word, 0, 5)] = UINT64_MAX;
        } else if (shape == SHAPE_ADR) {
            candidate = (Candidate){site, a64_target(word, site), FORM_FIXED};
        } else if (shape != SHAPE_OTHER && shape != SHAPE_ADRP
                   && !range_contains(own, a64_target(word, site))) {
            candidate = (Candidate){site, a64_target(word, site),
                                    shape_is_branch(shape) ? FORM_BRANCH : FORM_MEMORY};
        }
        add_candidate(request, candidate, found, arena);
    }
    if (request->lacks_relocations && request->is_at_fixed_address)
        scan_literals(request, found, arena);
}

/* Clang's large code model makes an address with a `movz` and three `movk`, which may be scheduled
 * or outlined far apart. Some of a file's addresses have the last two side by side, and those put
 * zeros in the top half of a register. No constant is made so, since a 32-bit `mov` is shorter. */
bool a64_scatters_addresses(Bytes code)
{
    const uint32_t clears_third_piece = 0xf2c00000, clears_fourth_piece = 0xf2e00000;
    for (size_t at = 0; at < code.size; at += A64_WORD) {
        uint32_t number = word_at(code, at) ^ clears_third_piece;
        if (number >= REGISTER_COUNT)
            continue;
        for (size_t i = 1; i <= MOST_SCHEDULED_BETWEEN; i++)
            if (word_at(code, at + i * A64_WORD) == (clears_fourth_piece | number))
                return true;
    }
    return false;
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
