/* Compares each relocation with its bytes. Linkers relax without saying so, so a class is told by
 * the opcode before the field. */
#include "isa/explain.h"
#include "isa/x86_64/x86_64.h"

/* APX's forms, which older C libraries do not name. */
enum {
    CODE_4_GOTPCRELX = 43,
    CODE_4_GOTTPOFF,
    CODE_4_GOTPC32_TLSDESC,
    CODE_5_GOTPCRELX,
    CODE_5_GOTTPOFF,
    CODE_5_GOTPC32_TLSDESC,
    CODE_6_GOTPCRELX,
    CODE_6_GOTTPOFF,
    CODE_6_GOTPC32_TLSDESC
};

/* GNU ld marks a relocation that it has relaxed, and RHEL 8's leaves the mark in the file. */
enum { CONVERTED_BIT = 0x80 };

const char *x86_relocation_name(uint32_t type)
{
#define NAME(suffix) [R_X86_64_##suffix] = "R_X86_64_" #suffix
    static const char *const names[] = {
        NAME(NONE),         NAME(64),        NAME(PC32),
        NAME(GOT32),        NAME(PLT32),     NAME(GOTPCREL),
        NAME(32),           NAME(32S),       NAME(16),
        NAME(PC16),         NAME(8),         NAME(PC8),
        NAME(DTPOFF64),     NAME(TPOFF64),   NAME(TLSGD),
        NAME(TLSLD),        NAME(DTPOFF32),  NAME(GOTTPOFF),
        NAME(TPOFF32),      NAME(PC64),      NAME(GOTOFF64),
        NAME(GOTPC32),      NAME(GOT64),     NAME(GOTPCREL64),
        NAME(GOTPC64),      NAME(GOTPLT64),  NAME(PLTOFF64),
        NAME(SIZE32),       NAME(SIZE64),    NAME(GOTPC32_TLSDESC),
        NAME(TLSDESC_CALL), NAME(GOTPCRELX), NAME(REX_GOTPCRELX),
    };
#undef NAME
    return type < COUNT_OF(names) ? names[type] : NULL;
}

DynamicKind x86_dynamic_kind(uint32_t type)
{
    switch (type) {
    case R_X86_64_RELATIVE: return DYNAMIC_RELATIVE;
    case R_X86_64_IRELATIVE: return DYNAMIC_IFUNC;
    case R_X86_64_64:
    case R_X86_64_GLOB_DAT: return DYNAMIC_SYMBOL;
    case R_X86_64_JUMP_SLOT: return DYNAMIC_JUMP_SLOT;
    case R_X86_64_DTPMOD64:
    case R_X86_64_DTPOFF64:
    case R_X86_64_TPOFF64:
    case R_X86_64_TLSDESC: return DYNAMIC_TLS;
    default: return DYNAMIC_OTHER;
    }
}

static uint64_t signed_field(const RelocationSite *site, int64_t distance)
{
    return (uint64_t)sign_extend(site_read(site, distance, 4), 32);
}

/* The address that a pc-relative field names, its addend aside. */
static uint64_t named_address(const RelocationSite *site)
{
    return site->rela->r_offset + signed_field(site, 0) - (uint64_t)site->rela->r_addend;
}

static RelocationFinding expect(const RelocationSite *site, size_t size, uint64_t expected,
                                RelocationFinding finding)
{
    uint64_t found = site_read(site, 0, size);
    expected = size == 4 ? (uint32_t)expected : expected;
    return found == expected ? finding : unexplained(expected, found);
}

/* What the instruction does whose last bytes before the field these are. */
static Form form_in_code(const RelocationSite *site)
{
    uint64_t before = site_read(site, -1, 1);
    uint64_t two_before = site_read(site, -2, 1);
    if ((before & 0xfe) == OP_CALL || (two_before == OP_ESCAPE && (before & 0xf0) == OP_JCC_NEAR)) {
        bool counts_from_end = site->rela->r_addend == -FIELD_SIZE
                               || ELF64_ST_TYPE(site->symbol->st_info) == STT_SECTION;
        return counts_from_end ? FORM_BRANCH : FORM_FIXED;
    }
    if (modrm_is_rip_relative(before))
        return two_before == OP_LEA ? FORM_PC_ADDRESS : FORM_MEMORY;
    return FORM_RELATIVE_32;
}

static RelocationFinding classify_pc32(const RelocationSite *site)
{
    RelocationFinding finding = explain_relative(site, 4);
    if (!section_is_code(site->section))
        return finding;
    if (finding.class == CLASS_STUB && form_in_code(site) != FORM_BRANCH) {
        uint64_t place = site->rela->r_offset;
        uint64_t distance = (uint64_t)sign_extend(site_read(site, 0, FIELD_SIZE), 32);
        return explained(CLASS_STUB, FORM_FIXED, place, place + FIELD_SIZE + distance);
    }
    if (finding.form == FORM_NONE)
        return finding;
    finding.form = form_in_code(site);
    if (finding.form != FORM_RELATIVE_32)
        finding.target += FIELD_SIZE;
    return finding;
}

/* An instruction that now has a register and an immediate: mov, lea, test or arithmetic. */
static bool has_immediate(const RelocationSite *site)
{
    uint64_t opcode = site_read(site, -2, 1);
    return site_read(site, -1, 1) >= 0x80
           && (opcode == OP_MOV_IMMEDIATE || opcode == OP_LEA || opcode == 0x81 || opcode == 0xf7);
}

static RelocationFinding classify_got_load(const RelocationSite *site)
{
    uint64_t place = site->rela->r_offset;
    uint64_t symbol = site_wanted(site) + FIELD_SIZE;
    if (is_slot_of_symbol(site, named_address(site)))
        return explained(CLASS_GOT_SLOT, FORM_MEMORY, place, named_address(site));
    if (has_immediate(site))
        return expect(site, 4, symbol,
                      explained(CLASS_GOT_RELAXED, FORM_ABSOLUTE_32, place, symbol));
    /* `jmp *slot` becomes `jmp; nop`, whose field starts a byte earlier. */
    if (site_read(site, -2, 1) == OP_JMP && site_read(site, 3, 1) == OP_NOP
        && place + 3 + signed_field(site, -1) == symbol)
        return explained(CLASS_GOT_RELAXED, FORM_BRANCH, place - 1, symbol);
    RelocationFinding finding = classify_pc32(site);
    if (finding.class == CLASS_AGREES)
        finding.class = CLASS_GOT_RELAXED;
    return finding;
}

/* Whether a general- or local-dynamic sequence at `distance` became one that reads %fs:0. */
static bool reads_thread_pointer(const RelocationSite *site, int64_t distance)
{
    enum { MOV_FROM_FS = 0x8b4864 };
    for (int64_t at = distance - 4; at <= distance + 10; at++)
        if (site_read(site, at, 3) == MOV_FROM_FS)
            return site_read(site, distance - 2, 2) != (0x3d00 | OP_LEA);
    return false;
}

/* The call to __tls_get_addr keeps its relocation when the linker has removed the call. */
static bool is_removed_tls_call(const RelocationSite *site)
{
    if (site->rela == site->table.items)
        return false;
    const Elf64_Rela *previous = site->rela - 1;
    uint32_t type = ELF64_R_TYPE(previous->r_info);
    uint64_t distance = site->rela->r_offset - previous->r_offset;
    return (type == R_X86_64_TLSGD || type == R_X86_64_TLSLD) && distance <= 8
           && reads_thread_pointer(site, -(int64_t)distance);
}

/* The thread pointer is at the aligned end of the block. */
static uint64_t offset_from_thread_pointer(const RelocationSite *site)
{
    const Elf64_Phdr *tls = site_tls_segment(site);
    uint64_t end = align_up(tls->p_vaddr + tls->p_memsz, MAX(tls->p_align, 1));
    return site_tls_offset(site) - (end - tls->p_vaddr);
}

static RelocationFinding classify_tls_slot(const RelocationSite *site)
{
    if (modrm_is_rip_relative(site_read(site, -1, 1))
        && linkage_is_slot(site->linkage, named_address(site)))
        return harmless(CLASS_TLS);
    uint32_t type = ELF64_R_TYPE(site->rela->r_info);
    bool is_sequence = type == R_X86_64_TLSGD || type == R_X86_64_TLSLD;
    if (is_sequence ? reads_thread_pointer(site, 0)
                    : has_immediate(site) && site_is_undefined(site))
        return harmless(CLASS_TLS_RELAXED);
    /* In an executable, lld takes the base of the module's variables to be the thread pointer. */
    if (site->symbol->st_shndx == SHN_ABS && has_immediate(site) && !site_read(site, 0, 4))
        return harmless(CLASS_TLS_RELAXED);
    uint64_t offset =
        offset_from_thread_pointer(site) + (uint64_t)site->rela->r_addend + FIELD_SIZE;
    return expect(site, 4, offset, harmless(CLASS_TLS_RELAXED));
}

static RelocationFinding classify_tls_offset(const RelocationSite *site, size_t size,
                                             bool from_block)
{
    uint64_t addend = (uint64_t)site->rela->r_addend;
    RelocationFinding finding =
        expect(site, size, site_tls_offset(site) + addend, harmless(CLASS_TLS));
    if (site_is_undefined(site) || linkage_relocation_at(site->linkage, site->rela->r_offset))
        return harmless(CLASS_TLS);
    if (from_block && finding.class == CLASS_TLS)
        return finding;
    return expect(site, size, offset_from_thread_pointer(site) + addend,
                  harmless(from_block ? CLASS_TLS_RELAXED : CLASS_TLS));
}

/* A slot, a stub or the symbol itself, as a distance from `base`. */
static RelocationFinding classify_large_model(const RelocationSite *site, size_t size,
                                              uint64_t base)
{
    uint64_t found = size == 8 ? site_read(site, 0, 8) : signed_field(site, 0);
    uint64_t address = base + found - (uint64_t)site->rela->r_addend;
    if (address == site->symbol->st_value)
        return explained(CLASS_GOT_OFFSET, FORM_FIXED, site->rela->r_offset, base + found);
    if (is_slot_of_symbol(site, address) || is_stub_of_symbol(site, address))
        return harmless(CLASS_GOT_OFFSET);
    return unexplained(site_wanted(site) - base, found);
}

/* The field is the GOT's distance from a label, whose address therefore has to stay. */
static RelocationFinding classify_got_base(const RelocationSite *site, size_t size)
{
    uint64_t label = site->rela->r_offset - (uint64_t)site->rela->r_addend;
    return expect(site, size, site->linkage->got - label,
                  explained(CLASS_GOT_OFFSET, size == 8 ? FORM_FIXED : FORM_NONE,
                            site->rela->r_offset, label));
}

static RelocationFinding classify_size(const RelocationSite *site, size_t size)
{
    if (site_is_undefined(site) || linkage_relocation_at(site->linkage, site->rela->r_offset))
        return harmless(CLASS_DYNAMIC);
    return expect(site, size, site->symbol->st_size + (uint64_t)site->rela->r_addend,
                  harmless(CLASS_AGREES));
}

RelocationFinding x86_classify(const RelocationSite *site)
{
    if (is_removed_tls_call(site))
        return harmless(CLASS_TLS_RELAXED);
    switch (ELF64_R_TYPE(site->rela->r_info) & ~(uint32_t)CONVERTED_BIT) {
    case R_X86_64_PC32:
    case R_X86_64_PLT32: return classify_pc32(site);
    case R_X86_64_64: return explain_absolute(site, 8);
    case R_X86_64_32:
    case R_X86_64_32S: return explain_absolute(site, 4);
    case R_X86_64_16: return explain_absolute(site, 2);
    case R_X86_64_8: return explain_absolute(site, 1);
    case R_X86_64_PC64: return explain_relative(site, 8);
    case R_X86_64_PC16: return explain_relative(site, 2);
    case R_X86_64_PC8: return explain_relative(site, 1);
    case R_X86_64_GOTPCREL:
    case R_X86_64_GOTPCRELX:
    case R_X86_64_REX_GOTPCRELX:
    case CODE_4_GOTPCRELX:
    case CODE_5_GOTPCRELX:
    case CODE_6_GOTPCRELX: return classify_got_load(site);
    case R_X86_64_TLSGD:
    case R_X86_64_TLSLD:
    case R_X86_64_GOTTPOFF:
    case R_X86_64_GOTPC32_TLSDESC:
    case CODE_4_GOTTPOFF:
    case CODE_4_GOTPC32_TLSDESC:
    case CODE_5_GOTTPOFF:
    case CODE_5_GOTPC32_TLSDESC:
    case CODE_6_GOTTPOFF:
    case CODE_6_GOTPC32_TLSDESC: return classify_tls_slot(site);
    case R_X86_64_TPOFF32: return classify_tls_offset(site, 4, false);
    case R_X86_64_TPOFF64: return classify_tls_offset(site, 8, false);
    case R_X86_64_DTPOFF32: return classify_tls_offset(site, 4, true);
    case R_X86_64_DTPOFF64: return classify_tls_offset(site, 8, true);
    case R_X86_64_GOT32: return classify_large_model(site, 4, site->linkage->got);
    case R_X86_64_GOT64:
    case R_X86_64_GOTPLT64:
    case R_X86_64_GOTOFF64:
    case R_X86_64_PLTOFF64: return classify_large_model(site, 8, site->linkage->got);
    case R_X86_64_GOTPCREL64: return classify_large_model(site, 8, site->rela->r_offset);
    case R_X86_64_GOTPC32: return classify_got_base(site, 4);
    case R_X86_64_GOTPC64: return classify_got_base(site, 8);
    case R_X86_64_SIZE32: return classify_size(site, 4);
    case R_X86_64_SIZE64: return classify_size(site, 8);
    case R_X86_64_NONE:
    case R_X86_64_TLSDESC_CALL: return harmless(CLASS_NO_FIELD);
    default: return unexplained(site_wanted(site), site_read(site, 0, 4));
    }
}
