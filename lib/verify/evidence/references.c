/* The input's static relocations: they say where code is entered, and which bytes hold addresses.
 * A relocated field that holds an equivalent address in the output is explained here;
 * any other change is left for verify_old_bytes. */
#include "support/parallel.h"
#include "support/sort.h"
#include "support/text.h"
#include "verify/equivalence.h"
#include "llvm/object.h"

enum { BATCH_SIZE = 8192 };

typedef struct {
    const Section *section; /* that they apply to */
    const SymbolTable *symbols;
    RelocationTable table;
    bool is_of_handlers; /* exception tables describe only old code, since copies get their own */
} ReferenceBatch;

typedef struct {
    const Proof *proof;
    VEC(ReferenceBatch) batches;
} ReferencePass;

static FoundReference read_reference(const Proof *proof, const ReferenceBatch *batch,
                                     const Elf64_Rela *rela)
{
    Bytes bytes = batch->section->bytes;
    uint64_t offset = rela->r_offset - batch->section->header->sh_addr;
    size_t symbol = ELF64_R_SYM(rela->r_info);
    if (!fits_within(offset, 4, bytes.size) || symbol >= batch->symbols->count)
        return (FoundReference){0};
    FoundReference reference = proof->machine->reference(&(Relocation){
        .type = (uint32_t)ELF64_R_TYPE(rela->r_info),
        .symbol = &batch->symbols->items[symbol],
        .addend = (uint64_t)rela->r_addend,
        .site = rela->r_offset,
        .bytes = bytes.data + offset,
        .bytes_before = offset,
        .is_in_code = section_is_code(batch->section),
    });
    if (!fits_within(offset, reference_size(&reference), bytes.size))
        return (FoundReference){0};
    if (reference.form == FORM_ABSOLUTE_64 || reference.form == FORM_ABSOLUTE_32)
        reference.target = load_le(bytes.data + offset, reference_size(&reference));
    return reference;
}

static void check_data_target(Checker *checker, const FoundReference *reference)
{
    proof_mark(checker->proof, MARK_ADDRESS_TAKEN, reference->target, 1);
    if (reference->form != FORM_MEMORY && reference->form != FORM_PAGE)
        proof_note_table_taker(checker, reference);
}

static void check_reference(Checker *checker, const FoundReference *reference,
                            const ReferenceBatch *batch)
{
    bool is_in_code = section_is_code(batch->section);
    const Proof *proof = checker->proof;
    uint64_t site = reference->site;
    if (!is_in_code && proof_marked(proof, MARK_LOADER_SET, site))
        return;
    if (!is_in_code && !batch->is_of_handlers)
        proof_note_word(checker, site, reference->target);
    if (is_in_code && reference->form != FORM_BRANCH)
        proof_note_taker(checker, reference);
    if (!proof_is_code(proof, reference->target)) {
        if (is_in_code)
            check_data_target(checker, reference);
        return;
    }
    if (reference->form == FORM_MEMORY)
        return;
    if (is_in_code && reference->form != FORM_BRANCH)
        VEC_PUSH(checker->arena, &checker->code_pointers, *reference);
    size_t size = reference_size(reference);
    if (!proof_field_holds(checker, reference, site))
        return;
    bool changed = proof_read(proof->input, site, size) != proof_read(proof->output, site, size);
    if (changed || reference->form == FORM_PC_ADDRESS)
        proof_mark(proof, MARK_EXPLAINED, site, size);
    checker->tallies[reference->form == FORM_BRANCH ? TALLY_BRANCHES : TALLY_POINTERS] += changed;
}

/* `etext` and the like. A section that follows the code at once has the same address. */
static bool names_end_of_code(const Proof *proof, const Elf64_Sym *symbol)
{
    return symbol->st_value == proof->old_code.end && ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE
           && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL
           && !image_section_at(proof->input, symbol->st_value);
}

static void check_batch(void *context, size_t index, Worker *worker)
{
    const ReferencePass *pass = context;
    const ReferenceBatch *batch = &pass->batches.items[index];
    Checker *checker = proof_checker(pass->proof, worker);
    VEC_EACH (rela, &batch->table) {
        FoundReference reference = read_reference(pass->proof, batch, rela);
        if (reference.form == FORM_RELATIVE_32) {
            proof_mark(pass->proof, MARK_DISTANCE, reference.site, 1);
        } else if (reference.form != FORM_NONE) {
            check_reference(checker, &reference, batch);
            if (reference.target == pass->proof->old_code.end)
                checker->names_end_of_code |= names_end_of_code(
                    pass->proof, &batch->symbols->items[ELF64_R_SYM(rela->r_info)]);
        }
    }
    input_forget(pass->proof->input->file, (Bytes){(const uint8_t *)batch->table.items,
                                                   batch->table.count * sizeof(Elf64_Rela)});
}

static void add_batches(ReferencePass *pass, ReferenceBatch whole, Arena *arena)
{
    for (size_t first = 0; first < whole.table.count; first += BATCH_SIZE) {
        RelocationTable batch = {whole.table.items + first,
                                 MIN(BATCH_SIZE, whole.table.count - first)};
        VEC_PUSH(arena, &pass->batches,
                 (ReferenceBatch){whole.section, whole.symbols, batch, whole.is_of_handlers});
    }
}

static bool holds_static_relocations(const Image *image, const Section *section)
{
    uint32_t type = section->header->sh_type;
    return (type == SHT_RELA || type == OBJECT_CREL_SECTION) && !section_is_loaded(section)
           && section->header->sh_info < image->section_count;
}

static RelocationTable read_relocations(const Section *section, Arena *arena)
{
    if (section->header->sh_type == SHT_RELA)
        return section_relocations(section);
    ObjectTable bytes = {section->bytes.data, section->bytes.size};
    Elf64_Rela *items = ARENA_NEW(arena, Elf64_Rela, object_unpack_crel(bytes, NULL));
    return (RelocationTable){items, object_unpack_crel(bytes, items)};
}

void verify_references(Proof *proof, Job *job)
{
    const Image *input = proof->input;
    ReferencePass pass = {.proof = proof};
    for (size_t i = 0; i < input->section_count; i++) {
        const Section *relocations = &input->sections[i];
        if (!holds_static_relocations(input, relocations))
            continue;
        const Section *section = &input->sections[relocations->header->sh_info];
        proof->has_relocations |= section_is_loaded(section);
        /* The unwinder compares a personality routine with nothing, and FDEs describe old code. */
        if (section_is_loaded(section) && strcmp(section->name, ".eh_frame") != 0)
            add_batches(&pass,
                        (ReferenceBatch){section, &input->symtab,
                                         read_relocations(relocations, job->arena),
                                         starts_with(section->name, ".gcc_except_table")},
                        job->arena);
    }
    parallel_for(job, pass.batches.count, check_batch, &pass);
    VEC_EACH (checker, &proof->checkers)
        VEC_APPEND(job->arena, &proof->code_pointers, checker->code_pointers.items,
                   checker->code_pointers.count);
    SORT_BY(job->arena, proof->code_pointers.items, proof->code_pointers.count, site);
}
