#include "isa/isa.h"

#include "support/architectures.h"
#include "support/reader.h"

#define DECLARE_ISA(name, elf_name, llvm_name) extern const Isa elf_name;
#define LIST_ISA(name, elf_name, llvm_name) &(elf_name),

EACH_ARCHITECTURE(DECLARE_ISA)

const Isa *isa_of_machine(uint16_t machine)
{
    static const Isa *const all[] = {EACH_ARCHITECTURE(LIST_ISA)};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (machine == all[i]->machine)
            return all[i];
    return NULL;
}

const Isa *isa_of(const Image *image, Job *job)
{
    const Isa *isa = isa_of_machine(image->header->e_machine);
    if (isa)
        return isa;
    job_fail(job,
             "%s is for another architecture (ELF machine %u)\nrivet handles " ARCHITECTURE_NAMES,
             image->path, image->header->e_machine);
    return NULL;
}

uint32_t isa_features(const Isa *isa, const Image *image)
{
    Note note;
    if (!image_find_note(image, "GNU", NT_GNU_PROPERTY_TYPE_0, &note))
        return 0;
    for (Reader reader = reader_of(note.contents); reader_left(&reader);) {
        uint64_t type = read_le(&reader, 4);
        Reader value = reader_of(read_bytes(&reader, align_up(read_le(&reader, 4), 8)));
        if (type == isa->feature_property)
            return (uint32_t)read_le(&value, 4);
    }
    return 0;
}

static void destroy_mc(void *mc)
{
    mc_destroy(mc);
}

static const uint64_t *find_roles(const Isa *isa, const McDecoder *mc, Arena *arena)
{
    uint64_t *roles = ARENA_NEW(arena, uint64_t, mc_register_count(mc));
    for (uint32_t whole = 1; whole < mc_register_count(mc); whole++) {
        uint64_t role = isa->register_role(mc_register_name(mc, whole));
        for (uint32_t piece = 1; role && piece < mc_register_count(mc); piece++)
            if (mc_registers_overlap(mc, whole, piece))
                roles[piece] |= role;
    }
    return roles;
}

Decoder **decoders_create(const Isa *isa, Job *job)
{
    Decoder **decoders = ARENA_NEW(job->arena, Decoder *, job->thread_count);
    for (unsigned i = 0; i < job->thread_count; i++) {
        McDecoder *mc = mc_create(isa->triple, isa->features);
        if (!mc) {
            job_fail(job, "this rivet's LLVM cannot decode %s\nbuild it with one that can",
                     isa->name);
            return NULL;
        }
        job_defer(job, destroy_mc, mc);
        decoders[i] = ARENA_NEW(job->arena, Decoder, 1);
        *decoders[i] = (Decoder){isa, mc, i ? decoders[0]->roles : find_roles(isa, mc, job->arena),
                                 ARENA_NEW(job->arena, KnownInsn, 1 << KNOWN_INSN_BITS),
                                 ARENA_NEW(job->arena, KnownOperation, 1 << KNOWN_OPERATION_BITS)};
    }
    return decoders;
}

static uint64_t roles_of(const Decoder *decoder, const McInsn *insn, unsigned first, unsigned end,
                         const uint16_t *implicit, unsigned implicit_count)
{
    uint64_t roles = 0;
    for (unsigned i = first; i < end; i++)
        if (insn->register_operands >> i & 1)
            roles |= decoder->roles[insn->operands[i]];
    for (unsigned i = 0; i < implicit_count; i++)
        roles |= decoder->roles[implicit[i]];
    return roles;
}

uint64_t registers_read(const Decoder *decoder, const McInsn *insn)
{
    return roles_of(decoder, insn, insn->def_count, insn->operand_count, insn->implicit_uses,
                    insn->implicit_use_count);
}

uint64_t registers_written(const Decoder *decoder, const McInsn *insn)
{
    return roles_of(decoder, insn, 0, insn->def_count, insn->implicit_defs,
                    insn->implicit_def_count);
}

bool is_filler(const Isa *isa, Bytes bytes)
{
    uint8_t traps[FIELD_SIZE];
    isa->fill_traps(traps, sizeof traps);
    bool all_traps = true;
    bool all_zeros = true;
    for (size_t i = 0; i < bytes.size && (all_traps || all_zeros); i++) {
        all_traps &= bytes.data[i] == traps[i % sizeof traps];
        all_zeros &= !bytes.data[i];
    }
    return all_traps || all_zeros;
}

void decode_with_llvm(Decoder *decoder, const Insn *insn, const uint8_t *bytes, McInsn *mc)
{
    *mc = (McInsn){0};
    for (size_t at = 0;
         at < insn->size
         && mc_decode(decoder->mc, bytes + at, insn->size - at, insn->address + at, mc);)
        at += mc->size;
}

bool depends_on_address(const McInsn *insn)
{
    return insn->properties & (MC_CALL | MC_RETURN | MC_BRANCH | MC_INDIRECT | MC_PC_RELATIVE);
}
