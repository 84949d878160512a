#include "elf/linkage.h"

#include "support/sort.h"

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* An even word is an address; an odd one is a bitmap of the 63 words that follow the last. */
static void read_relr(Bytes table, Linkage *linkage, Arena *arena)
{
    uint64_t next = 0;
    for (size_t at = 0; at + 8 <= table.size; at += 8) {
        uint64_t word = load_le(table.data + at, 8);
        uint64_t first = word & 1 ? next : word;
        uint64_t bits = word & 1 ? word >> 1 : 1;
        for (uint64_t address = first; bits; bits >>= 1, address += 8)
            if (bits & 1)
                VEC_PUSH(arena, &linkage->relocations, (DynamicRelocation){address, NULL});
        next = first + (word & 1 ? 63 * 8 : 8);
    }
}

static void read_section(const Section *section, Linkage *linkage, Arena *arena)
{
    static const char *const stubs[] = {".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt"};
    static const char *const slots[] = {".got", ".got.plt", ".igot", ".igot.plt"};
    if (is_one_of(section->name, stubs, COUNT_OF(stubs)))
        VEC_PUSH(arena, &linkage->stubs, section_range(section));
    if (is_one_of(section->name, slots, COUNT_OF(slots)))
        VEC_PUSH(arena, &linkage->slots, section_range(section));
    if (section->header->sh_type == SHT_RELR)
        read_relr(section->bytes, linkage, arena);
    RelocationTable table = section_relocations(section);
    VEC_RESERVE(arena, &linkage->relocations, table.count);
    VEC_EACH (rela, &table)
        VEC_PUSH(arena, &linkage->relocations, (DynamicRelocation){rela->r_offset, rela});
}

static uint64_t find_got(const Image *image)
{
    const Elf64_Dyn *entry = image_dynamic_entry(image, DT_PLTGOT);
    const Section *section = image_section_named(image, ".got.plt");
    if (!section)
        section = image_section_named(image, ".got");
    return entry ? entry->d_un.d_ptr : section ? section->header->sh_addr : 0;
}

static bool has_flag(const Image *image, int64_t tag, uint64_t flag)
{
    const Elf64_Dyn *entry = image_dynamic_entry(image, tag);
    return entry && entry->d_un.d_val & flag;
}

void linkage_read(const Image *image, Linkage *linkage, Arena *arena)
{
    *linkage = (Linkage){.image = image, .got = find_got(image)};
    linkage->binds_now = image_dynamic_entry(image, DT_BIND_NOW)
                         || has_flag(image, DT_FLAGS, DF_BIND_NOW)
                         || has_flag(image, DT_FLAGS_1, DF_1_NOW);
    for (size_t i = 0; i < image->section_count; i++)
        if (section_is_loaded(&image->sections[i]))
            read_section(&image->sections[i], linkage, arena);
    SORT_BY(arena, linkage->relocations.items, linkage->relocations.count, address);
}

const DynamicRelocation *linkage_relocation_at(const Linkage *linkage, uint64_t address)
{
    const DynamicRelocation *items = linkage->relocations.items;
    size_t at = LOWER_BOUND(items, linkage->relocations.count, address, address);
    return at < linkage->relocations.count && items[at].address == address ? &items[at] : NULL;
}

const Elf64_Sym *linkage_symbol(const Linkage *linkage, const Elf64_Rela *rela)
{
    const SymbolTable *table = &linkage->image->dynsym;
    size_t index = rela ? ELF64_R_SYM(rela->r_info) : 0;
    return index && index < table->count ? &table->items[index] : NULL;
}

const Elf64_Sym *linkage_slot_symbol(const Linkage *linkage, uint64_t slot)
{
    const DynamicRelocation *relocation = linkage_relocation_at(linkage, slot);
    return relocation && relocation->rela ? linkage_symbol(linkage, relocation->rela) : NULL;
}

bool linkage_is_stub(const Linkage *linkage, uint64_t address)
{
    return ranges_contain(linkage->stubs.items, linkage->stubs.count, address);
}

bool linkage_is_slot(const Linkage *linkage, uint64_t address)
{
    return ranges_contain(linkage->slots.items, linkage->slots.count, address);
}
