/* Finds the C++ virtual functions, from the vtables that the Itanium ABI lays down:
 *
 *     _ZTV5Shape:  .quad 0               the distance to the top of the object; never positive
 *                  .quad _ZTI5Shape      the class's type_info
 *     address point: .quad area, draw    what objects point at; a slot may be 0 or an import
 *
 * A symbol says where a vtable lies. Without one, a table of plain function pointers could pass for
 * a vtable, so the whole pattern must hold, and the program must name it at the address point
 * alone.
 *
 * A linker may fold a virtual function and an ordinary one into one piece of code. So a function
 * counts as virtual only if vtables are all that hold its address. */
#include "program/references/collector.h"
#include "support/text.h"

enum { WORD = sizeof(uint64_t) };

typedef struct {
    Program *program;
    const References *references;
    Bitmap slots, other_objects;
} SlotSearch;

static void add_named_vtables(const SlotSearch *search, const SymbolTable *table)
{
    VEC_EACH (symbol, table) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_shndx == SHN_UNDEF)
            continue;
        const char *name = symbol_name(table, symbol);
        /* The second kind serves while a base class is constructed. */
        bool is_vtable = starts_with(name, "_ZTV") || starts_with(name, "_ZTC");
        if (symbol->st_size <= image_bytes_from(search->program->image, symbol->st_value).size)
            bitmap_add_range(is_vtable ? &search->slots : &search->other_objects,
                             (Range){symbol->st_value, symbol->st_value + symbol->st_size});
    }
}

/* The symbol that the loader stores in a word; "" if there is none. */
static const char *symbol_stored_by(const Program *program, const DynamicRelocation *relocation)
{
    const Elf64_Sym *symbol =
        relocation ? linkage_symbol(&program->linkage, relocation->rela) : NULL;
    return symbol ? symbol_name(&program->image->dynsym, symbol) : "";
}

static bool holds_type_info(const Program *program, const DynamicRelocation *relocation)
{
    if (starts_with(symbol_stored_by(program, relocation), "_ZTI"))
        return true;
    uint64_t object = program_word_at(program, relocation->address);
    const char *kind = symbol_stored_by(program, linkage_relocation_at(&program->linkage, object));
    return starts_with(kind, "_ZTVN10__cxxabiv1") && strstr(kind, "class_type_infoE");
}

static bool is_offset_to_top(const Program *program, uint64_t site)
{
    Bytes word = image_bytes_from(program->image, site);
    int64_t offset = word.size >= WORD ? (int64_t)load_le(word.data, WORD) : 1;
    return offset <= 0 && fits_signed(offset, 32)
           && !linkage_relocation_at(&program->linkage, site);
}

/* The end of the last pointer to this file's code among the slots from `start` on. */
static uint64_t end_of_slots(const SlotSearch *search, uint64_t start)
{
    /* gcc leaves the two destructors of an abstract class 0. */
    enum { MOST_EMPTY_SLOTS = 2 };
    const Program *program = search->program;
    uint64_t end = start;
    for (uint64_t site = start, empty = 0; empty <= MOST_EMPTY_SLOTS; site += WORD) {
        const DynamicRelocation *relocation = linkage_relocation_at(&program->linkage, site);
        const Elf64_Sym *symbol =
            relocation ? linkage_symbol(&program->linkage, relocation->rela) : NULL;
        if (bitmap_has(&search->references->holds_code, site)) {
            end = site + WORD;
            empty = 0;
        } else if (!relocation && !program_word_at(program, site)) {
            empty++;
        } else if (!symbol || starts_with(symbol_stored_by(program, relocation), "_ZTI")
                   || starts_with(symbol_stored_by(program, relocation), "_ZTV")) {
            break;
        }
    }
    return end;
}

/* A compiler makes its vtables constant. */
static bool may_hold_vtable(const SlotSearch *search, uint64_t site)
{
    const Section *section = image_section_at(search->program->image, site);
    return section && starts_with(section->name, ".data.rel.ro")
           && !bitmap_has(&search->other_objects, site);
}

static void add_unnamed_vtables(const SlotSearch *search)
{
    const Program *program = search->program;
    const Bitmap *named = &search->references->named;
    VEC_EACH (relocation, &program->linkage.relocations) {
        uint64_t site = relocation->address, address_point = site + WORD;
        if (!bitmap_has(named, address_point) || bitmap_has(&search->slots, site)
            || bitmap_has(&search->references->holds_code, site))
            continue;
        if (bitmap_next(named, site - WORD, address_point) < address_point
            || !is_offset_to_top(program, site - WORD) || !holds_type_info(program, relocation))
            continue;
        if (!may_hold_vtable(search, site))
            continue;
        /* A name among the slots may be the start of another object. */
        uint64_t end = end_of_slots(search, address_point);
        if (bitmap_next(named, address_point + 1, end) == end)
            bitmap_add_range(&search->slots, (Range){address_point, end});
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

/* A member function's name, or that of a thunk to one. */
static bool may_name_virtual_function(const char *name)
{
    return starts_with(name, "_ZN") || starts_with(name, "_ZT") || starts_with(name, "_ZZ");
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

static void note_exports(const Program *program, bool *has_other_holder, Arena *arena)
{
    const SymbolTable *exports = &program->image->dynsym;
    const char **names = ARENA_NEW(arena, const char *, program->function_count);
    VEC_EACH (symbol, exports) {
        uint32_t index = program_function_starting_at(program, symbol->st_value);
        if (index == NO_INDEX)
            continue;
        const char *name = symbol_name(exports, symbol);
        has_other_holder[index] |= !may_name_virtual_function(name)
                                   || (names[index] && !name_one_function(names[index], name));
        names[index] = name;
    }
}

void find_virtual_functions(Program *program, const References *references, Arena *arena)
{
    const Image *image = program->image;
    SlotSearch search = {program, references, bitmap_create(arena, image->loaded),
                         bitmap_create(arena, image->loaded)};
    add_named_vtables(&search, &image->symtab);
    add_named_vtables(&search, &image->borrowed);
    add_named_vtables(&search, &image->dynsym);
    add_unnamed_vtables(&search);

    bool *has_other_holder = ARENA_NEW(arena, bool, program->function_count);
    VEC_EACH (pointer, &references->pointers)
        note_holder(&search, pointer->site, reference_target(pointer), has_other_holder);
    VEC_EACH (relocation, &program->linkage.relocations) {
        const Elf64_Sym *symbol = linkage_symbol(&program->linkage, relocation->rela);
        if (symbol && bitmap_has(&references->holds_code, relocation->address))
            note_holder(&search, relocation->address, symbol->st_value, has_other_holder);
    }
    note_exports(program, has_other_holder, arena);
    for (size_t i = 0; i < program->function_count; i++)
        program->functions[i].is_virtual &= !has_other_holder[i];
    bitmap_release(arena, &search.slots);
    bitmap_release(arena, &search.other_objects);
}
