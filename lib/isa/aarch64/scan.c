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

/* What an `add` or a load names, if its base holds `page`. */
static Candidate with_page(uint32_t word, uint64_t site, uint64_t page)
{
    uint64_t offset = bits_of(word, 10, 12);
    if (page != UINT64_MAX && a64_is_add_immediate(word))
        return (Candidate){site, page + offset, .form = FORM_PAGE_OFFSET};
    if (page != UINT64_MAX && a64_is_offset_access(word) && !bits_of(word, 26, 1))
        return (Candidate){site, page + (offset << (word >> 30)), .form = FORM_MEMORY};
    return (Candidate){0};
}

static void add_candidate(const ScanRequest *request, Candidate candidate, CandidateVec *found,
                          Arena *arena)
{
    if (candidate.form && range_contains(request->reach, candidate.target))
        VEC_PUSH(arena, found, candidate);
}

/* The large code model makes a fixed address with a `movz` and three `movk`, in any order and with
 * other instructions between them, or else loads it from a word beside the function. */
static void scan_whole_addresses(const ScanRequest *request, CandidateVec *found, Arena *arena)
{
    enum { MOVZ = 0x1a5, MOVK = 0x1e5, PIECE_BITS = 16, ALL_PIECES = 0xf };
    Range own = request->own;
    uint64_t values[REGISTER_COUNT] = {0};
    uint8_t pieces[REGISTER_COUNT] = {0};
    for (uint64_t site = align_up(own.start, A64_WORD); site + A64_WORD <= own.end;
         site += A64_WORD) {
        uint32_t word = word_at(request->code, site - own.start);
        if (site % sizeof(uint64_t) == 0 && site + sizeof(uint64_t) <= own.end) {
            uint64_t literal = load_le(request->code.data + (site - own.start), sizeof literal);
            add_candidate(request, (Candidate){site, literal, .form = FORM_ABSOLUTE_64}, found,
                          arena);
        }
        uint32_t opcode = bits_of(word, 23, 9), number = bits_of(word, 0, 5);
        uint32_t piece = bits_of(word, 21, 2);
        if (opcode == MOVZ)
            values[number] = pieces[number] = 0;
        else if (opcode != MOVK)
            continue;
        values[number] |= (uint64_t)bits_of(word, 5, PIECE_BITS) << piece * PIECE_BITS;
        pieces[number] |= (uint8_t)(1 << piece);
        if (pieces[number] == ALL_PIECES)
            add_candidate(request, (Candidate){site, values[number], .form = FORM_FIXED}, found,
                          arena);
    }
}

/* An `add` is paired with the latest `adrp` into its base, whatever lies between. But a compiler
 * may hoist the `adrp`, and use the register for others in the blocks that it lays between the two.
 * So each other page that the register ever holds gives a guess. */
static void scan_hoisted_pages(const ScanRequest *request, CandidateVec *found, Arena *arena)
{
    /* This keeps the scan linear. A register that keeps a page across other code holds few. */
    enum { MOST_PAGES = 8 };
    Range own = request->own;
    uint64_t pages[REGISTER_COUNT][MOST_PAGES];
    uint8_t counts[REGISTER_COUNT] = {0};
    uint64_t first = align_up(own.start, A64_WORD);
    for (uint64_t site = first; site + A64_WORD <= own.end; site += A64_WORD) {
        uint32_t word = word_at(request->code, site - own.start), number = bits_of(word, 0, 5);
        if (a64_shape(word) != SHAPE_ADRP)
            continue;
        unsigned at = 0;
        while (at < counts[number] && pages[number][at] != a64_target(word, site))
            at++;
        if (at == counts[number] && at < MOST_PAGES)
            pages[number][counts[number]++] = a64_target(word, site);
    }
    for (uint64_t site = first; site + A64_WORD <= own.end; site += A64_WORD) {
        uint32_t word = word_at(request->code, site - own.start), base = bits_of(word, 5, 5);
        for (unsigned i = 0; a64_is_add_immediate(word) && i < counts[base]; i++) {
            Candidate candidate = with_page(word, site, pages[base][i]);
            candidate.is_guess = true;
            add_candidate(request, candidate, found, arena);
        }
    }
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
            candidate = with_page(word, site, pages[bits_of(word, 5, 5)]);
            if (candidate.form && bits_of(word, 0, 5) == bits_of(word, 5, 5))
                pages[bits_of(word, 0, 5)] = UINT64_MAX;
        } else if (shape == SHAPE_ADR) {
            candidate = (Candidate){site, a64_target(word, site), .form = FORM_FIXED};
        } else if (shape != SHAPE_OTHER && shape != SHAPE_ADRP
                   && !range_contains(own, a64_target(word, site))) {
            candidate = (Candidate){site, a64_target(word, site),
                                    .form = shape_is_branch(shape) ? FORM_BRANCH : FORM_MEMORY};
        }
        add_candidate(request, candidate, found, arena);
    }
    if (request->lacks_relocations)
        scan_hoisted_pages(request, found, arena);
    if (request->lacks_relocations && request->is_at_fixed_address)
        scan_whole_addresses(request, found, arena);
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
