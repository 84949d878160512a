/* Where the input's functions are, and which code a runtime has claimed by a marker. */
#include "program/functions/runtimes.h"
#include "support/sort.h"
#include "verify/proof.h"

/* A compiler's cold part has a function symbol, but only jump tables point to it. */
static bool names_function(const SymbolTable *table, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (ELF64_ST_BIND(symbol->st_info) != STB_LOCAL)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
    return type == STT_GNU_IFUNC
           || ((type == STT_FUNC || (type == STT_NOTYPE && symbol->st_size))
               && !strstr(symbol_name(table, symbol), ".cold"));
}

static void check_runtime_range(Checker *checker, const SymbolTable *table, const Elf64_Sym *start)
{
    const Proof *proof = checker->proof;
    const RuntimeRange *known = runtime_range_of(symbol_name(table, start));
    for (size_t i = 0; known && known->size && i < table->count; i++)
        if (strcmp(symbol_name(table, &table->items[i]), known->size) == 0
            && proof_has_changed(proof, start->st_value,
                                 proof_read(proof->input, table->items[i].st_value, 4)))
            differs(checker, start->st_value, "code has changed, though %s",
                    pin_reason(known->pin));
}

static void add_symbols(Proof *proof, const SymbolTable *table, Arena *arena)
{
    VEC_EACH (symbol, table) {
        if (symbol->st_shndx >= proof->input->section_count
            || !section_is_code(&proof->input->sections[symbol->st_shndx]))
            continue;
        VEC_PUSH(arena, &proof->symbols,
                 (Range){symbol->st_value, symbol->st_value + symbol->st_size});
        if (names_function(table, symbol)) {
            proof_mark(proof, MARK_FUNCTION, symbol->st_value, 1);
            proof_mark(proof, MARK_ENTERED, symbol->st_value, 1);
        }
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC && symbol_name(table, symbol)[0] != '$')
            check_runtime_range(proof_own_checker(proof), table, symbol);
    }
}

/* The record of a signal trampoline starts a byte early. */
static void add_unnamed(Proof *proof, Range function, Arena *arena)
{
    VEC_PUSH(arena, &proof->symbols, function);
    proof_mark(proof, MARK_FUNCTION, function.start, 1);
    proof_mark(proof, MARK_ENTERED, function.start, 1);
}

/* In a stripped file, each unwind record is a function; that of a signal trampoline starts a byte
 * early. For one that only a debug file names, the map is believed. */
static void add_unnamed_functions(Proof *proof, Arena *arena)
{
    VEC_EACH (record, &proof->old_frames.records)
        if (range_contains(proof->old_code, record->start)
            && !strchr(record->common->fields.augmentation, 'S'))
            add_unnamed(proof, (Range){record->start, record->end}, arena);
    for (size_t i = 0; i < proof->map.fragment_count; i++)
        if (!proof_marked(proof, MARK_FUNCTION, proof->map.fragments[i].old.start))
            add_unnamed(proof, proof->map.fragments[i].old, arena);
}

void verify_symbols(Proof *proof, Job *job)
{
    const char *refusal = runtime_refusal(proof->input);
    if (refusal)
        differs(proof_own_checker(proof), proof->old_code.start, "the input %.*s",
                (int)strcspn(refusal, "\n"), refusal);
    add_symbols(proof, &proof->input->symtab, job->arena);
    add_symbols(proof, &proof->input->dynsym, job->arena);
    if (!proof->input->symtab.count)
        add_unnamed_functions(proof, job->arena);
    SORT_BY(job->arena, proof->symbols.items, proof->symbols.count, start);
    uint64_t end = 0;
    VEC_EACH (symbol, &proof->symbols) {
        if (symbol->start >= end)
            VEC_PUSH(job->arena, &proof->function_starts, symbol->start);
        end = MAX(end, symbol->end);
        symbol->end = end > symbol->start ? end : UINT64_MAX;
    }
}

Range proof_function_at(const Proof *proof, uint64_t address)
{
    const AddressVec *starts = &proof->function_starts;
    size_t next = lower_bound_by_key(starts->items, starts->count, sizeof address, 0, address + 1);
    if (!next || !range_contains(proof->old_code, address))
        return (Range){0};
    return (Range){starts->items[next - 1],
                   next < starts->count ? starts->items[next] : proof->old_code.end};
}
