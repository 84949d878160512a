/* Unless the user has asked for more, only a C++ virtual function's address may move: the language
 * gives a program no way to that address. So every pointer to it must lie in a vtable, as the
 * vtable's symbol bounds it. */
#include "verify/evidence/vtables.h"

#include "support/sort.h"
#include "support/text.h"
#include "verify/words.h"

typedef struct {
    uint64_t place, function;
} PointerPlace;

typedef struct {
    const Proof *proof;
    Checker *checker;
    Arena *arena;
    VEC(Range) vtables; /* sorted */
    VEC(PointerPlace) places;
    IntMap has_place; /* by function */
} VtableSearch;

static void add_vtables(VtableSearch *search, const SymbolTable *table)
{
    VEC_EACH (symbol, table) {
        const char *name = symbol_name(table, symbol);
        if (symbol->st_size && (starts_with(name, "_ZTV") || starts_with(name, "_ZTC")))
            VEC_PUSH(search->arena, &search->vtables,
                     (Range){symbol->st_value, symbol->st_value + symbol->st_size});
    }
}

static bool is_in_vtable(const VtableSearch *search, uint64_t place)
{
    size_t next = LOWER_BOUND(search->vtables.items, search->vtables.count, start, place + 1);
    return next && range_contains(search->vtables.items[next - 1], place);
}

static void add_place(VtableSearch *search, uint64_t place, uint64_t function)
{
    VEC_PUSH(search->arena, &search->places, (PointerPlace){place, function});
    *int_map_slot(search->arena, &search->has_place, function) = 0;
}

static void add_pointer(VtableSearch *search, const Pointer *pointer)
{
    const Section *section = image_section_at(search->proof->output, pointer->site);
    if (!section || section->header->sh_type != SHT_DYNSYM)
        add_place(search, proof_place_of(search->proof, pointer), pointer->original);
}

/* The words that the loader fills from a dynamic symbol move with it. A PLT slot is only called. */
static void add_symbolic_pointers(VtableSearch *search, RelocationTable relocations)
{
    const Proof *proof = search->proof;
    const SymbolTable *table = &proof->input->dynsym;
    VEC_EACH (entry, &relocations) {
        size_t index = ELF64_R_TYPE(entry->r_info) ? ELF64_R_SYM(entry->r_info) : 0;
        if (index && index < table->count && table->items[index].st_shndx != SHN_UNDEF
            && ELF64_R_TYPE(entry->r_info) != proof->machine->jump_slot_relocation
            && proof_marked(proof, MARK_MOVED, table->items[index].st_value))
            add_place(search, entry->r_offset, table->items[index].st_value);
    }
}

static void check_places(VtableSearch *search)
{
    const Proof *proof = search->proof;
    SORT_BY(search->arena, search->places.items, search->places.count, place);
    VEC_EACH (at, &search->places) {
        bool is_in_code = proof_is_code(proof, at->place) || at->place >= proof->input->loaded.end;
        if (is_in_code || !(proof->trusts_map || is_in_vtable(search, at->place)))
            differs_for(search->checker, at->function, at->place,
                        "the address of the function at " HEX " has moved, and this is no vtable",
                        at->function);
    }
}

void verify_only_virtual_functions_move(const Proof *proof, const Pointer *moved, size_t count,
                                        Arena *arena)
{
    if (!count)
        return;
    VtableSearch search = {proof, proof_own_checker(proof), .arena = arena};
    add_vtables(&search, &proof->input->symtab);
    add_vtables(&search, &proof->input->dynsym);
    SORT_BY(arena, search.vtables.items, search.vtables.count, start);
    for (size_t i = 0; i < count; i++)
        add_pointer(&search, &moved[i]);
    for (size_t i = 0; i < proof->input->section_count; i++)
        add_symbolic_pointers(&search, dynamic_relocations_in(&proof->input->sections[i]));
    check_places(&search);
    for (size_t i = 0; i < count; i++)
        if (int_map_get(&search.has_place, moved[i].original) == NO_INDEX)
            differs_for(search.checker, moved[i].original, moved[i].site,
                        "the address of the function at " HEX " has moved, and no vtable holds it",
                        moved[i].original);
}
