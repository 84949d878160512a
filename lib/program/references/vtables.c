/* Finds the C++ virtual functions, from the vtables that have symbols.
 *
 * Without a symbol a vtable can still be recognised by its pointer to the class's type_info, but
 * nothing shows where it ends, and an array of plain function pointers may follow it.
 *
 * A linker may fold a virtual function and an ordinary one into one piece of code. So a function
 * counts as virtual only if vtables are all that hold its address. */
#include "program/references/collector.h"
#include "support/text.h"

typedef struct {
    Program *program;
    Bitmap slots;
} SlotSearch;

static void add_vtables(const SlotSearch *search, const SymbolTable *table)
{
    VEC_EACH (symbol, table) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_shndx == SHN_UNDEF)
            continue;
        const char *name = symbol_name(table, symbol);
        /* The second kind serves while a base class is constructed. */
        bool is_vtable = starts_with(name, "_ZTV") || starts_with(name, "_ZTC");
        if (is_vtable
            && symbol->st_size <= image_bytes_from(search->program->image, symbol->st_value).size)
            bitmap_add_range(&search->slots,
                             (Range){symbol->st_value, symbol->st_value + symbol->st_size});
    }
}

static void note_holder(const SlotSearch *search, uint64_t site, uint64_t target,
                        bool *has_other_holder)
{
    uint32_t index = program_function_starting_at(search->program, target);
    if (index == NO_INDEX)
        return;
    if (bitmap_has(&search->slots, site))
        search->program->functions[index].is_virtual = true;
    else
        has_other_holder[index] = true;
}

/* One destructor has several names, which end in D0Ev, D1Ev and D2Ev. */
static bool name_one_function(const char *one, const char *other)
{
    size_t same = 0;
    while (one[same] && one[same] == other[same])
        same++;
    if (!one[same] || !other[same])
        return one[same] == other[same];
    return same && one[same - 1] == 'D' && strcmp(one + same + 1, "Ev") == 0
           && strcmp(other + same + 1, "Ev") == 0;
}

/* An export may be an ordinary function that was folded with a virtual one, whatever its name. So a
 * vtable must have asked for it by that name. */
static void note_exports(const Program *program, const char *const *names, bool *has_other_holder)
{
    const SymbolTable *exports = &program->image->dynsym;
    VEC_EACH (symbol, exports) {
        uint32_t index = program_function_starting_at(program, symbol->st_value);
        if (index != NO_INDEX)
            has_other_holder[index] |=
                !names[index] || !name_one_function(names[index], symbol_name(exports, symbol));
    }
}

void find_virtual_functions(Program *program, const References *references, Arena *arena)
{
    const Image *image = program->image;
    SlotSearch search = {program, bitmap_create(arena, image->loaded)};
    add_vtables(&search, &image->symtab);
    add_vtables(&search, &image->borrowed);
    add_vtables(&search, &image->dynsym);

    bool *has_other_holder = ARENA_NEW(arena, bool, program->function_count);
    const char **names = ARENA_NEW(arena, const char *, program->function_count);
    VEC_EACH (pointer, &references->pointers)
        note_holder(&search, pointer->site, reference_target(pointer), has_other_holder);
    VEC_EACH (relocation, &program->linkage.relocations) {
        const Elf64_Sym *symbol = linkage_symbol(&program->linkage, relocation->rela);
        if (!symbol || !bitmap_has(&references->holds_code, relocation->address))
            continue;
        note_holder(&search, relocation->address, symbol->st_value, has_other_holder);
        uint32_t index = program_function_starting_at(program, symbol->st_value);
        if (index != NO_INDEX)
            names[index] = symbol_name(&image->dynsym, symbol);
    }
    note_exports(program, names, has_other_holder);
    for (size_t i = 0; i < program->function_count; i++)
        program->functions[i].is_virtual &= !has_other_holder[i];
    bitmap_release(arena, &search.slots);
}
