/* Where the input's code and its functions are. Symbols and unwind records both count, whatever
 * their names: `strip -x` leaves static functions only their records, and assembly often has only
 * symbols. So a compiler's cold part counts as a function too. */
#include "support/sort.h"
#include "verify/proof.h"
#include "verify/shared.h"

/* The last of some sorted ranges that starts at or before an address; empty if none does. */
static Range range_before(const Range *ranges, size_t count, uint64_t address)
{
    size_t next = LOWER_BOUND(ranges, count, start, address + 1);
    return next ? ranges[next - 1] : (Range){0};
}

void proof_find_code(Proof *proof, Arena *arena)
{
    typedef struct {
        Range range;
        bool is_code;
    } Piece;
    VEC(Piece) pieces = {0};
    for (size_t i = 0; i < proof->input->section_count; i++) {
        const Section *section = &proof->input->sections[i];
        if (section_is_loaded(section) && section->bytes.size)
            VEC_PUSH(arena, &pieces, (Piece){section_range(section), section_is_code(section)});
    }
    SORT_BY(arena, pieces.items, pieces.count, range);
    VEC_EACH (piece, &pieces) {
        bool follows_code = piece != pieces.items && piece[-1].is_code;
        bool shares_segment = follows_code
                              && image_bytes_from(proof->input, piece[-1].range.start).size
                                     > piece->range.start - piece[-1].range.start;
        if (piece->is_code && shares_segment)
            VEC_LAST(&proof->code)->end = MAX(VEC_LAST(&proof->code)->end, piece->range.end);
        else if (piece->is_code)
            VEC_PUSH(arena, &proof->code, piece->range);
    }
    if (proof->code.count)
        proof->old_code = (Range){proof->code.items->start, VEC_LAST(&proof->code)->end};
}

Range proof_code_before(const Proof *proof, uint64_t address)
{
    return range_before(proof->code.items, proof->code.count, address);
}

Range proof_function_at(const Proof *proof, uint64_t address)
{
    Range function = range_before(proof->functions.items, proof->functions.count, address);
    return range_contains(function, address) ? function : (Range){0};
}

/* A local symbol with neither a type nor a size is a mere label. */
static bool names_function(const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (type == STT_NOTYPE)
        return symbol->st_size || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static void mark_function(const Proof *proof, uint64_t start)
{
    proof_mark(proof, MARK_FUNCTION, start, 1);
    proof_mark(proof, MARK_ENTERED, start, 1);
}

static void check_fixed_code(Checker *checker, const SymbolTable *table, const Elf64_Sym *start)
{
    Range code;
    const char *reason = known_fixed_code(checker->proof->input, table, start, &code);
    if (reason && proof_has_changed(checker->proof, code.start, code.end - code.start))
        differs(checker, code.start, "code has changed, though %s", reason);
}

static void add_symbols(Proof *proof, const SymbolTable *table, Arena *arena)
{
    VEC_EACH (symbol, table) {
        if (symbol->st_shndx >= proof->input->section_count
            || !section_is_code(&proof->input->sections[symbol->st_shndx]))
            continue;
        VEC_PUSH(arena, &proof->symbols,
                 (Range){symbol->st_value, symbol->st_value + symbol->st_size});
        if (names_function(symbol)) {
            mark_function(proof, symbol->st_value);
            proof_mark(proof, MARK_PROVED_ENTRY, symbol->st_value, 1);
        }
        bool is_mapping_symbol = symbol_name(table, symbol)[0] == '$';
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC && !is_mapping_symbol)
            check_fixed_code(proof_own_checker(proof), table, symbol);
    }
}

static void add_unnamed(Proof *proof, Range function, Arena *arena)
{
    VEC_PUSH(arena, &proof->symbols, function);
    mark_function(proof, function.start);
}

static void add_unwind_records(Proof *proof, Arena *arena)
{
    VEC_EACH (record, &proof->old_frames.records) {
        /* Its record starts a byte before it. */
        bool is_signal_trampoline = strchr(record->common->fields.augmentation, 'S');
        if (proof_is_code(proof, record->start) && !is_signal_trampoline)
            add_unnamed(proof, (Range){record->start, record->end}, arena);
    }
}

/* For a function that only a debug file names, the address map is believed. */
static void add_copied_functions(Proof *proof, Arena *arena)
{
    for (size_t i = 0; i < proof->map.fragment_count; i++) {
        Range old = proof->map.fragments[i].old;
        proof_mark(proof, MARK_COPIED, old.start, 1);
        if (!proof_marked(proof, MARK_FUNCTION, old.start))
            add_unnamed(proof, old, arena);
    }
    VEC_EACH (fold, &proof->map.folds) {
        proof_mark(proof, MARK_COPIED, fold->address, 1);
        if (!proof_marked(proof, MARK_FUNCTION, fold->address))
            add_unnamed(proof, (Range){fold->address, fold->address + fold->size}, arena);
    }
}

/* Ranges that overlap make one function. One of unknown size reaches to the next. */
static void join_into_functions(Proof *proof, Arena *arena)
{
    uint64_t end = 0;
    VEC_EACH (symbol, &proof->symbols) {
        Range *last = proof->functions.count ? VEC_LAST(&proof->functions) : NULL;
        if (!last || (symbol->start >= end && symbol->start > last->start)) {
            if (last)
                last->end = MIN(last->end, symbol->start);
            VEC_PUSH(arena, &proof->functions, (Range){symbol->start, 0});
        }
        end = MAX(end, symbol->end);
        bool is_sized = end > symbol->start;
        VEC_LAST(&proof->functions)->end =
            is_sized ? end : proof_code_before(proof, symbol->start).end;
        symbol->end = is_sized ? end : UINT64_MAX;
    }
}

void verify_functions(Proof *proof, Job *job)
{
    const char *refusal = known_refusal(proof->input, job->arena);
    proof->looks_up_frames = known_to_look_up_frames(proof->input);
    if (refusal)
        differs(proof_own_checker(proof), proof->old_code.start, "the input %.*s",
                (int)strcspn(refusal, "\n"), refusal);
    add_symbols(proof, &proof->input->symtab, job->arena);
    add_symbols(proof, &proof->input->dynsym, job->arena);
    add_unwind_records(proof, job->arena);
    add_copied_functions(proof, job->arena);
    SORT_BY(job->arena, proof->symbols.items, proof->symbols.count, start);
    join_into_functions(proof, job->arena);
}
