#include "isa/explain.h"

static const struct {
    const char *name, *description;
} CLASSES[CLASS_COUNT] = {
    [CLASS_AGREES] = {"agrees", "the bytes hold what the relocation asks for"},
    [CLASS_NO_FIELD] = {"no_field", "a marker, or one that the linker cancelled"},
    [CLASS_STUB] = {"stub", "leads to the symbol's PLT stub"},
    [CLASS_UNDEFINED_WEAK] = {"undefined_weak", "an undefined weak symbol"},
    [CLASS_GOT_SLOT] = {"got_slot", "leads to the symbol's GOT slot"},
    [CLASS_GOT_RELAXED] = {"got_relaxed", "a GOT access that the linker made direct"},
    [CLASS_GOT_OFFSET] = {"got_offset", "counts from the GOT, as in the large code model"},
    [CLASS_TLS] = {"tls", "a thread-local access"},
    [CLASS_TLS_RELAXED] = {"tls_relaxed", "a thread-local access that the linker rewrote"},
    [CLASS_DYNAMIC] = {"dynamic", "filled in by the loader"},
    [CLASS_MERGED_CONSTANT] = {"merged_constant", "a string that the linker merged"},
    [CLASS_DISCARDED] = {"discarded", "describes code that was dropped or folded"},
    [CLASS_UNWIND_TABLE] = {"unwind_table", "in an unwind table, which is parsed instead"},
    [CLASS_VENEER] = {"veneer", "a far branch through a veneer"},
    [CLASS_ADDRESS_RELAXED] = {"address_relaxed", "an ADRP pair that the linker made an ADR"},
    [CLASS_ERRATUM] = {"erratum", "rewritten for Cortex-A53 erratum 843419"},
    [CLASS_UNEXPLAINED] = {"unexplained", "fits no known class"},
};

const char *relocation_class_name(RelocationClass class)
{
    return CLASSES[class].name;
}

const char *relocation_class_description(RelocationClass class)
{
    return CLASSES[class].description;
}

/* .symtab may spell a version after the name. */
static bool names_same_symbol(const RelocationSite *site, const Elf64_Sym *dynamic)
{
    const Image *image = site->linkage->image;
    const char *name = symbol_name(&image->symtab, site->symbol);
    const char *dynamic_name = symbol_name(&image->dynsym, dynamic);
    size_t length = strcspn(name, "@");
    bool is_alias = !site_is_undefined(site) && dynamic->st_value == site->symbol->st_value;
    return is_alias || (strncmp(name, dynamic_name, length) == 0 && !dynamic_name[length]);
}

static bool is_ifunc(const RelocationSite *site)
{
    return ELF64_ST_TYPE(site->symbol->st_info) == STT_GNU_IFUNC;
}

/* An address that the loader or the linker put somewhere for the symbol plus `addend`. */
static bool stands_for_symbol(const RelocationSite *site, uint64_t address, int64_t addend)
{
    if (address == site->symbol->st_value + (uint64_t)addend)
        return true;
    return (is_ifunc(site) || site_is_undefined(site))
           && linkage_is_stub(site->linkage, address - (uint64_t)addend);
}

static bool loader_stores_symbol(const RelocationSite *site, const Elf64_Rela *rela, int64_t addend)
{
    const Elf64_Sym *dynamic = linkage_symbol(site->linkage, rela);
    switch (site->isa->dynamic_kind(ELF64_R_TYPE(rela->r_info))) {
    case DYNAMIC_RELATIVE: return stands_for_symbol(site, (uint64_t)rela->r_addend, addend);
    case DYNAMIC_IFUNC:
        /* lld gives an ifunc whose address is taken the address of its stub. */
        return (uint64_t)rela->r_addend == site->symbol->st_value
               || linkage_is_stub(site->linkage, site->symbol->st_value);
    case DYNAMIC_SYMBOL:
    case DYNAMIC_JUMP_SLOT:
        return dynamic ? names_same_symbol(site, dynamic) : site_is_undefined(site);
    default: return false;
    }
}

bool is_slot_of_symbol(const RelocationSite *site, uint64_t address)
{
    Bytes slot = image_bytes_from(site->linkage->image, address);
    if (!linkage_is_slot(site->linkage, address) || slot.size < 8)
        return false;
    /* A slot for a local symbol may be named by its section, and hold the addend too. */
    int64_t addend = site->rela->r_addend;
    bool by_section = ELF64_ST_TYPE(site->symbol->st_info) == STT_SECTION;
    const DynamicRelocation *dynamic = linkage_relocation_at(site->linkage, address);
    if (dynamic && dynamic->rela)
        return loader_stores_symbol(site, dynamic->rela, 0)
               || (by_section && loader_stores_symbol(site, dynamic->rela, addend));
    return stands_for_symbol(site, load_le(slot.data, 8), 0)
           || (by_section && stands_for_symbol(site, load_le(slot.data, 8), addend));
}

/* 0 if the address is not that of a stub. */
static uint64_t slot_of_stub(const RelocationSite *site, uint64_t address)
{
    uint64_t slot;
    uint32_t size;
    return linkage_is_stub(site->linkage, address)
                   && site->isa->stub_slot(image_bytes_from(site->linkage->image, address), address,
                                           &slot, &size)
               ? slot
               : 0;
}

bool is_stub_of_symbol(const RelocationSite *site, uint64_t address)
{
    uint64_t slot = slot_of_stub(site, address);
    return slot && is_slot_of_symbol(site, slot);
}

/* mold and lld blank a local symbol whose section they have folded or taken apart. */
static bool has_lost_its_symbol(const RelocationSite *site)
{
    return !ELF64_R_SYM(site->rela->r_info);
}

const Elf64_Phdr *site_tls_segment(const RelocationSite *site)
{
    static const Elf64_Phdr none = {.p_align = 1};
    const Elf64_Phdr *segment = image_segment_of_type(site->linkage->image, PT_TLS);
    return segment ? segment : &none;
}

uint64_t site_tls_offset(const RelocationSite *site)
{
    bool is_address = ELF64_ST_TYPE(site->symbol->st_info) == STT_SECTION;
    return site->symbol->st_value - (is_address ? site_tls_segment(site)->p_vaddr : 0);
}

static uint64_t truncated(uint64_t value, size_t size)
{
    return size < 8 ? value & ((UINT64_C(1) << size * 8) - 1) : value;
}

static RelocationFinding explain_in_debug_section(const RelocationSite *site, uint64_t found,
                                                  size_t size)
{
    const Image *image = site->linkage->image;
    uint16_t index = site->symbol->st_shndx;
    if (index < image->section_count && image->sections[index].header->sh_flags & SHF_MERGE)
        return harmless(CLASS_MERGED_CONSTANT);
    bool is_tombstone = found <= 1 || found >= truncated((uint64_t)-2, size);
    return is_tombstone ? harmless(CLASS_DISCARDED) : unexplained(site_wanted(site), found);
}

/* The dynamic relocation is what runs, and is where the reference is found. */
static RelocationFinding explain_under_dynamic(const RelocationSite *site, const Elf64_Rela *rela,
                                               uint64_t found)
{
    int64_t addend = site->rela->r_addend;
    uint64_t wanted = site_wanted(site);
    if (has_lost_its_symbol(site))
        return harmless(CLASS_DISCARDED);
    if (rela && !loader_stores_symbol(site, rela, addend))
        return unexplained(wanted, (uint64_t)rela->r_addend);
    if (stands_for_symbol(site, found, addend) || (rela && (!found || found == (uint64_t)addend)))
        return harmless(found == wanted ? CLASS_AGREES : CLASS_DYNAMIC);
    return unexplained(wanted, found);
}

RelocationFinding explain_absolute(const RelocationSite *site, size_t size)
{
    uint64_t place = site->rela->r_offset;
    uint64_t found = site_read(site, 0, size);
    bool agrees = found == truncated(site_wanted(site), size);
    if (!section_is_loaded(site->section))
        return agrees ? harmless(CLASS_AGREES) : explain_in_debug_section(site, found, size);
    const DynamicRelocation *dynamic = linkage_relocation_at(site->linkage, place);
    if (dynamic)
        return explain_under_dynamic(site, dynamic->rela, found);
    bool is_an_address = site->linkage->image->header->e_type == ET_EXEC && size >= 4;
    Form form = !is_an_address ? FORM_FIXED : size == 8 ? FORM_ABSOLUTE_64 : FORM_ABSOLUTE_32;
    if (agrees && ELF64_ST_TYPE(site->symbol->st_info) == STT_TLS)
        return harmless(CLASS_TLS);
    if (agrees)
        return explained(CLASS_AGREES, site->symbol->st_shndx == SHN_ABS ? FORM_FIXED : form, place,
                         found);
    if (is_stub_of_symbol(site, found - (uint64_t)site->rela->r_addend))
        return explained(CLASS_STUB, FORM_FIXED, place, found);
    if (site_is_undefined(site) && !found)
        return harmless(CLASS_UNDEFINED_WEAK);
    if (has_lost_its_symbol(site))
        return explained(CLASS_DISCARDED, form, place, found);
    return unexplained(truncated(site_wanted(site), size), found);
}

RelocationFinding explain_relative(const RelocationSite *site, size_t size)
{
    uint64_t place = site->rela->r_offset;
    uint64_t found = site_read(site, 0, size);
    uint64_t expected = truncated(site_wanted(site) - place, size);
    uint64_t reached = place + (uint64_t)sign_extend(found, (unsigned)size * 8);
    uint64_t symbol = reached - (uint64_t)site->rela->r_addend;
    if (found == expected)
        return explained(CLASS_AGREES, size == 4 ? FORM_RELATIVE_32 : FORM_FIXED, place, reached);
    if (is_stub_of_symbol(site, symbol))
        return harmless(CLASS_STUB);
    if (has_lost_its_symbol(site) && size == 4)
        return explained(CLASS_DISCARDED, FORM_RELATIVE_32, place, reached);
    if (!site_is_undefined(site))
        return unexplained(expected, found);
    /* Linkers leave the field of a missing symbol empty, or lead it to 0 or to itself. */
    if (!found || !symbol || symbol == place)
        return harmless(CLASS_UNDEFINED_WEAK);
    /* In a static PIE, GNU ld may give a missing symbol a stub whose slot is off by one. */
    if (slot_of_stub(site, symbol) % 8)
        return harmless(CLASS_UNDEFINED_WEAK);
    return unexplained(expected, found);
}
