/* Compares each relocation with its instruction. A relaxed one keeps its type, so a class is told
 * by what the instruction has become. */
#include "isa/aarch64/aarch64.h"
#include "isa/explain.h"

enum { PLT32 = 314, GOTPCREL32 = 315, OLD_NONE = 256 };

const char *a64_relocation_name(uint32_t type)
{
#define NAME(suffix) [R_AARCH64_##suffix] = ("R_AARCH64_" #suffix)
    static const char *const names[] = {
        NAME(NONE),
        NAME(ABS64),
        NAME(ABS32),
        NAME(ABS16),
        NAME(PREL64),
        NAME(PREL32),
        NAME(PREL16),
        NAME(LD_PREL_LO19),
        NAME(ADR_PREL_LO21),
        NAME(ADR_PREL_PG_HI21),
        NAME(ADR_PREL_PG_HI21_NC),
        NAME(ADD_ABS_LO12_NC),
        NAME(LDST8_ABS_LO12_NC),
        NAME(LDST16_ABS_LO12_NC),
        NAME(LDST32_ABS_LO12_NC),
        NAME(LDST64_ABS_LO12_NC),
        NAME(LDST128_ABS_LO12_NC),
        NAME(TSTBR14),
        NAME(CONDBR19),
        NAME(JUMP26),
        NAME(CALL26),
        NAME(GOT_LD_PREL19),
        NAME(ADR_GOT_PAGE),
        NAME(LD64_GOT_LO12_NC),
        NAME(LD64_GOTPAGE_LO15),
    };
#undef NAME
    return type < COUNT_OF(names) ? names[type] : NULL;
}

DynamicKind a64_dynamic_kind(uint32_t type)
{
    switch (type) {
    case R_AARCH64_RELATIVE: return DYNAMIC_RELATIVE;
    case R_AARCH64_IRELATIVE: return DYNAMIC_IFUNC;
    case R_AARCH64_ABS64:
    case R_AARCH64_GLOB_DAT: return DYNAMIC_SYMBOL;
    case R_AARCH64_JUMP_SLOT: return DYNAMIC_JUMP_SLOT;
    default:
        return type >= R_AARCH64_TLS_DTPMOD && type <= R_AARCH64_TLSDESC ? DYNAMIC_TLS
                                                                         : DYNAMIC_OTHER;
    }
}

/* The relocation and its instruction. */
typedef struct {
    const RelocationSite *site;
    uint64_t place, wanted;
    uint32_t word;
    A64Shape shape;
    uint64_t target; /* unless the shape is SHAPE_OTHER */
} Subject;

/* gold can write offsets that count from the wrong section, and land on unrelated instructions. */
static RelocationFinding misplaced(const Subject *subject)
{
    RelocationFinding finding = unexplained(subject->wanted, subject->word);
    finding.is_misplaced = true;
    return finding;
}

static RelocationFinding holds_wanted(const Subject *subject, RelocationClass class, Form form)
{
    return explained(class, form, subject->place, subject->wanted);
}

/* A symbol whose address is that of its stub, or 0, which the relocation does not tell. */
static RelocationFinding unless_indirect(const Subject *subject, uint64_t expected, uint64_t found)
{
    const Elf64_Sym *symbol = subject->site->symbol;
    if (site_is_undefined(subject->site))
        return harmless(ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL ? CLASS_STUB
                                                                     : CLASS_UNDEFINED_WEAK);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? harmless(CLASS_STUB)
                                                           : unexplained(expected, found);
}

static RelocationFinding classify_branch(const Subject *subject)
{
    /* A veneer may lead to one more, where the first could not reach. */
    enum { MAX_VENEERS = 2 };
    const RelocationSite *site = subject->site;
    bool follows_tls = site->rela > site->table.items
                       && ELF64_R_TYPE(site->rela[-1].r_info) == R_AARCH64_TLSGD_ADD_LO12_NC;
    if (!shape_is_branch(subject->shape) && follows_tls)
        return harmless(CLASS_TLS_RELAXED);
    if (site_is_undefined(site)
        && (subject->word == A64_NOP || subject->target - subject->place <= A64_WORD))
        return harmless(CLASS_UNDEFINED_WEAK);
    if (!shape_is_branch(subject->shape))
        return misplaced(subject);
    if (subject->target == subject->wanted)
        return holds_wanted(subject, CLASS_AGREES, FORM_BRANCH);
    if (is_stub_of_symbol(site, subject->target))
        return harmless(CLASS_STUB);
    uint64_t target = subject->target;
    for (int hops = 0; hops < MAX_VENEERS && target; hops++) {
        target = a64_veneer_target(image_bytes_from(site->linkage->image, target), target);
        if (target && (target == subject->wanted || is_stub_of_symbol(site, target)))
            return harmless(CLASS_VENEER);
    }
    return unexplained(subject->wanted, subject->target);
}

static RelocationFinding classify_near(const Subject *subject, A64Shape shape, Form form)
{
    if (subject->shape != shape)
        return misplaced(subject);
    return subject->target == subject->wanted
               ? holds_wanted(subject, CLASS_AGREES, form)
               : unless_indirect(subject, subject->wanted, subject->target);
}

static RelocationFinding classify_page(const Subject *subject)
{
    if (subject->word == A64_NOP)
        return holds_wanted(subject, CLASS_ADDRESS_RELAXED, FORM_FIXED);
    if (subject->shape != SHAPE_ADRP && subject->shape != SHAPE_ADR)
        return misplaced(subject);
    if (subject->target != page_of(subject->wanted))
        return unless_indirect(subject, page_of(subject->wanted), subject->target);
    return subject->shape == SHAPE_ADRP ? holds_wanted(subject, CLASS_AGREES, FORM_PAGE)
                                        : holds_wanted(subject, CLASS_ERRATUM, FORM_FIXED);
}

static RelocationFinding classify_low_bits(const Subject *subject, bool is_access,
                                           unsigned scale_log2)
{
    uint32_t word = subject->word;
    if (subject->shape == SHAPE_ADR && !is_access)
        return subject->target == subject->wanted
                   ? holds_wanted(subject, CLASS_ADDRESS_RELAXED, FORM_FIXED)
                   : unless_indirect(subject, subject->wanted, subject->target);
    if (subject->shape == SHAPE_JUMP) { /* to a patch that holds the instruction */
        Bytes patch = image_bytes_from(subject->site->linkage->image, subject->target);
        word = patch.size >= A64_WORD ? (uint32_t)load_le(patch.data, A64_WORD) : 0;
    }
    if (!(is_access ? a64_is_offset_access(word) : a64_is_add_immediate(word)))
        return misplaced(subject);
    uint64_t found = (uint64_t)bits_of(word, 10, 12) << scale_log2;
    if (found != (subject->wanted & 0xfff))
        return unless_indirect(subject, subject->wanted & 0xfff, found);
    if (word != subject->word)
        return holds_wanted(subject, CLASS_ERRATUM, FORM_FIXED);
    return holds_wanted(subject, CLASS_AGREES, is_access ? FORM_MEMORY : FORM_PAGE_OFFSET);
}

static bool page_has_slots(const Linkage *linkage, uint64_t page)
{
    VEC_EACH (slots, &linkage->slots)
        if (page >= page_of(slots->start) && page < slots->end)
            return true;
    return false;
}

/* If the pair was relaxed, its second instruction says so. */
static RelocationFinding classify_got_page(const Subject *subject)
{
    if (subject->word == A64_NOP)
        return harmless(CLASS_GOT_RELAXED);
    if (subject->shape != SHAPE_ADRP && subject->shape != SHAPE_ADR)
        return misplaced(subject);
    if (page_has_slots(subject->site->linkage, subject->target))
        return harmless(subject->shape == SHAPE_ADR ? CLASS_ERRATUM : CLASS_GOT_SLOT);
    return subject->target == page_of(subject->wanted)
               ? harmless(CLASS_GOT_RELAXED)
               : unexplained(page_of(subject->wanted), subject->target);
}

static RelocationFinding classify_got_load(const Subject *subject)
{
    if (subject->shape == SHAPE_JUMP)
        return harmless(CLASS_ERRATUM);
    if (!a64_is_offset_access(subject->word)) {
        RelocationFinding finding = classify_low_bits(subject, false, 0);
        return finding.class == CLASS_UNEXPLAINED
                   ? finding
                   : holds_wanted(subject, CLASS_GOT_RELAXED, FORM_FIXED);
    }
    /* The page is in another instruction, so the slot is looked for in every page of the GOT. */
    uint64_t offset = (uint64_t)bits_of(subject->word, 10, 12) * 8 & 0xfff;
    VEC_EACH (slots, &subject->site->linkage->slots)
        for (uint64_t slot = page_of(slots->start) + offset; slot < slots->end; slot += 0x1000)
            if (is_slot_of_symbol(subject->site, slot))
                return explained(CLASS_GOT_SLOT, FORM_MEMORY, subject->site->rela->r_offset, slot);
    return unexplained(subject->wanted, offset);
}

static bool is_wide_move(uint32_t word)
{
    return (word & 0x1f800000) == 0x12800000;
}

/* movz, movk or movn of 16 bits of a value; the instruction says which. */
static RelocationFinding classify_wide_move(const Subject *subject, uint64_t value,
                                            RelocationFinding finding)
{
    if (!is_wide_move(subject->word))
        return misplaced(subject);
    bool is_negated = !bits_of(subject->word, 29, 2);
    uint64_t expected =
        (is_negated ? ~value : value) >> bits_of(subject->word, 21, 2) * 16 & 0xffff;
    uint64_t found = bits_of(subject->word, 5, 16);
    return found == expected ? finding : unless_indirect(subject, expected, found);
}

/* The block follows a control block of 16 bytes. */
static uint64_t offset_from_thread_pointer(const RelocationSite *site)
{
    return site_tls_offset(site) + (uint64_t)site->rela->r_addend
           + align_up(16, MAX(site_tls_segment(site)->p_align, 1));
}

static RelocationFinding classify_tls(const Subject *subject, uint32_t type)
{
    uint32_t word = subject->word;
    uint64_t offset = offset_from_thread_pointer(subject->site);
    bool is_local_exec =
        type >= R_AARCH64_TLSLE_MOVW_TPREL_G2 && type <= R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC;
    bool is_in_block =
        type >= R_AARCH64_TLSLD_MOVW_DTPREL_G2 && type <= R_AARCH64_TLSLD_LDST64_DTPREL_LO12_NC;
    if (is_in_block)
        return harmless(CLASS_TLS);
    if (is_wide_move(word))
        return classify_wide_move(subject, offset,
                                  harmless(is_local_exec ? CLASS_TLS : CLASS_TLS_RELAXED));
    if (is_local_exec && a64_is_add_immediate(word)) {
        uint64_t expected = (bits_of(word, 22, 1) ? offset >> 12 : offset) & 0xfff;
        return bits_of(word, 10, 12) == expected
                   ? harmless(CLASS_TLS)
                   : unless_indirect(subject, expected, bits_of(word, 10, 12));
    }
    if (subject->shape == SHAPE_ADRP && !page_has_slots(subject->site->linkage, subject->target))
        return unexplained(subject->site->linkage->got, subject->target);
    bool is_kept = subject->shape != SHAPE_OTHER || a64_is_offset_access(word)
                   || a64_is_add_immediate(word) || (word & 0xfffffc1f) == A64_BLR;
    bool reads_thread_pointer = (word & 0xffffffe0) == 0xd53bd040;
    return is_kept                                   ? harmless(CLASS_TLS)
           : word == A64_NOP || reads_thread_pointer ? harmless(CLASS_TLS_RELAXED)
                                                     : misplaced(subject);
}

static RelocationFinding classify_by_range(const Subject *subject, uint32_t type)
{
    RelocationFinding fixed = holds_wanted(subject, CLASS_AGREES, FORM_FIXED);
    if (type >= R_AARCH64_MOVW_UABS_G0 && type <= R_AARCH64_MOVW_SABS_G2)
        return classify_wide_move(subject, subject->wanted, fixed);
    if (type >= R_AARCH64_MOVW_PREL_G0 && type <= R_AARCH64_MOVW_PREL_G3) {
        fixed.target = subject->site->symbol->st_value;
        return classify_wide_move(subject, subject->wanted - subject->place, fixed);
    }
    if (type >= R_AARCH64_TLSGD_ADR_PREL21 && type <= R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC)
        return classify_tls(subject, type);
    return unexplained(subject->wanted, subject->word);
}

RelocationFinding a64_classify(const RelocationSite *site)
{
    uint32_t type = ELF64_R_TYPE(site->rela->r_info);
    uint32_t word = (uint32_t)site_read(site, 0, A64_WORD);
    uint64_t place = site->rela->r_offset;
    Subject subject = {site, place,           site_wanted(site),
                       word, a64_shape(word), a64_target(word, place)};
    switch (type) {
    case R_AARCH64_NONE:
    case OLD_NONE: return harmless(CLASS_NO_FIELD);
    case R_AARCH64_ABS64: return explain_absolute(site, 8);
    case R_AARCH64_ABS32: return explain_absolute(site, 4);
    case R_AARCH64_ABS16: return explain_absolute(site, 2);
    case R_AARCH64_PREL64: return explain_relative(site, 8);
    case PLT32:
    case R_AARCH64_PREL32: return explain_relative(site, 4);
    case R_AARCH64_PREL16: return explain_relative(site, 2);
    case R_AARCH64_TLS_DTPREL: return harmless(CLASS_TLS);
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26:
    case R_AARCH64_CONDBR19:
    case R_AARCH64_TSTBR14: return classify_branch(&subject);
    case R_AARCH64_ADR_PREL_LO21: return classify_near(&subject, SHAPE_ADR, FORM_FIXED);
    case R_AARCH64_LD_PREL_LO19: return classify_near(&subject, SHAPE_LITERAL, FORM_MEMORY);
    case R_AARCH64_ADR_PREL_PG_HI21:
    case R_AARCH64_ADR_PREL_PG_HI21_NC: return classify_page(&subject);
    case R_AARCH64_ADD_ABS_LO12_NC: return classify_low_bits(&subject, false, 0);
    case R_AARCH64_LDST8_ABS_LO12_NC: return classify_low_bits(&subject, true, 0);
    case R_AARCH64_LDST16_ABS_LO12_NC: return classify_low_bits(&subject, true, 1);
    case R_AARCH64_LDST32_ABS_LO12_NC: return classify_low_bits(&subject, true, 2);
    case R_AARCH64_LDST64_ABS_LO12_NC: return classify_low_bits(&subject, true, 3);
    case R_AARCH64_LDST128_ABS_LO12_NC: return classify_low_bits(&subject, true, 4);
    case R_AARCH64_ADR_GOT_PAGE: return classify_got_page(&subject);
    case R_AARCH64_LD64_GOT_LO12_NC:
    case R_AARCH64_LD64_GOTPAGE_LO15: return classify_got_load(&subject);
    case GOTPCREL32:
        subject.target = place + (uint64_t)sign_extend(word, 32) - (uint64_t)site->rela->r_addend;
        /* fall through */
    case R_AARCH64_GOT_LD_PREL19:
        return is_slot_of_symbol(site, subject.target)
                   ? harmless(CLASS_GOT_SLOT)
                   : unexplained(subject.wanted, subject.target);
    default: return classify_by_range(&subject, type);
    }
}
