/* The input's symbols and static relocations: they say where code is entered, and which bytes hold
 * addresses. A relocated field that holds an equivalent address in the output is explained here;
 * any other change is left for verify_old_bytes. */
#include "support/parallel.h"
#include "support/sort.h"
#include "verify/equivalence.h"
#include "llvm/object.h"

enum { BATCH_SIZE = 8192 };

typedef struct {
    const Section *section; /* that they apply to */
    const SymbolTable *symbols;
    RelocationTable table;
} ReferenceBatch;

typedef struct {
    const Proof *proof;
    VEC(ReferenceBatch) batches;
} ReferencePass;

/* A compiler's cold part has a function symbol, but only jump tables point to it. */
static bool names_function(const SymbolTable *table, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (ELF64_ST_BIND(symbol->st_info) != STB_LOCAL)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
    return type == STT_GNU_IFUNC
           || (type == STT_FUNC && !strstr(symbol_name(table, symbol), ".cold"));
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
    }
}

void verify_symbols(Proof *proof, Job *job)
{
    add_symbols(proof, &proof->input->symtab, job->arena);
    add_symbols(proof, &proof->input->dynsym, job->arena);
    SORT_BY(job->arena, proof->symbols.items, proof->symbols.count, start);
    uint64_t end = 0;
    VEC_EACH (symbol, &proof->symbols) {
        end = MAX(end, symbol->end);
        symbol->end = end > symbol->start ? end : UINT64_MAX;
    }
}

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
    if (reference.holding == HOLDS_WORD_64 || reference.holding == HOLDS_WORD_32)
        reference.target = load_le(bytes.data + offset, reference_size(&reference));
    return reference;
}

static void check_data_target(Checker *checker, const FoundReference *reference)
{
    proof_mark(checker->proof, MARK_TAKEN, reference->target, 1);
    VEC_EACH (range, &checker->proof->vacated)
        if (range_contains(*range, reference->target))
            differs(checker, reference->site, "code refers to " HEX ", whose section has moved",
                    reference->target);
}

static void check_reference(Checker *checker, const FoundReference *reference, bool is_in_code)
{
    const Proof *proof = checker->proof;
    uint64_t site = reference->site;
    if (!range_contains(proof->old_code, reference->target)) {
        if (is_in_code)
            check_data_target(checker, reference);
        return;
    }
    if (!is_in_code && proof_marked(proof, MARK_LOADER_SET, site))
        return;
    if (is_in_code && reference->holding != HOLDS_BRANCH)
        VEC_PUSH(checker->arena, &checker->code_pointers, *reference);
    size_t size = reference_size(reference);
    if (!proof_field_holds(checker, reference, site))
        return;
    bool changed = proof_read(proof->input, site, size) != proof_read(proof->output, site, size);
    if (changed || reference->holding == HOLDS_PC_ADDRESS)
        proof_mark(proof, MARK_EXPLAINED, site, size);
    checker->tallies[reference->holding == HOLDS_BRANCH ? TALLY_BRANCHES : TALLY_POINTERS] +=
        changed;
}

static void check_distance(Checker *checker, uint64_t site, uint64_t table)
{
    const Proof *proof = checker->proof;
    uint64_t original = table + (uint64_t)sign_extend(proof_read(proof->input, site, 4), 32);
    uint64_t target = table + (uint64_t)sign_extend(proof_read(proof->output, site, 4), 32);
    if (!proof_entry_holds(proof, target, original))
        differs(checker, site,
                "an entry of the table at " HEX " leads to " HEX ", which does not stand for " HEX,
                table, target, original);
    if (target != original) {
        proof_mark(proof, MARK_EXPLAINED, site, 4);
        checker->tallies[TALLY_TABLE_ENTRIES]++;
    }
}

static void check_batch(void *context, size_t index, Worker *worker)
{
    const ReferencePass *pass = context;
    const ReferenceBatch *batch = &pass->batches.items[index];
    Checker *checker = proof_checker(pass->proof, worker);
    bool is_in_code = section_is_code(batch->section);
    Range table = {0}; /* the run of distances that the last relocation was in */
    VEC_EACH (rela, &batch->table) {
        FoundReference reference = read_reference(pass->proof, batch, rela);
        if (reference.holding == HOLDS_DISTANCE) {
            if (proof_marked(pass->proof, MARK_TAKEN, reference.site))
                table = (Range){reference.site, reference.site};
            if (table.end && table.end == reference.site) {
                check_distance(checker, reference.site, table.start);
                if (table.start == table.end)
                    VEC_PUSH(checker->arena, &checker->tables, table);
                VEC_LAST(&checker->tables)->end = table.end += 4;
            }
        } else if (reference.holding != HOLDS_NOTHING && reference.holding != HOLDS_LOAD) {
            check_reference(checker, &reference, is_in_code);
        }
    }
    input_forget(pass->proof->input->file, (Bytes){(const uint8_t *)batch->table.items,
                                                   batch->table.count * sizeof(Elf64_Rela)});
}

/* Batches of data end only where no table goes on. */
static void add_batches(ReferencePass *pass, ReferenceBatch whole, Arena *arena)
{
    const Elf64_Rela *items = whole.table.items;
    for (size_t first = 0, end; first < whole.table.count; first = end) {
        end = MIN(first + BATCH_SIZE, whole.table.count);
        while (end < whole.table.count && items[end].r_offset == items[end - 1].r_offset + 4
               && !proof_marked(pass->proof, MARK_TAKEN, items[end].r_offset))
            end++;
        ReferenceBatch batch = {whole.section, whole.symbols, {items + first, end - first}};
        VEC_PUSH(arena, &pass->batches, batch);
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

static void run_pass(const Proof *proof, bool of_code, Job *job)
{
    const Image *input = proof->input;
    ReferencePass pass = {.proof = proof};
    for (size_t i = 0; i < input->section_count; i++) {
        const Section *relocations = &input->sections[i];
        if (!holds_static_relocations(input, relocations))
            continue;
        const Section *section = &input->sections[relocations->header->sh_info];
        /* The unwinder compares a personality routine with nothing, and FDEs describe old code. */
        if (section_is_loaded(section) && section_is_code(section) == of_code
            && strcmp(section->name, ".eh_frame") != 0)
            add_batches(&pass,
                        (ReferenceBatch){section, &input->symtab,
                                         read_relocations(relocations, job->arena)},
                        job->arena);
    }
    parallel_for(job, pass.batches.count, check_batch, &pass);
}

void verify_references(Proof *proof, Job *job)
{
    /* Code comes first: only it tells where a table starts. */
    run_pass(proof, true, job);
    run_pass(proof, false, job);
    VEC_EACH (checker, &proof->checkers) {
        VEC_APPEND(job->arena, &proof->code_pointers, checker->code_pointers.items,
                   checker->code_pointers.count);
        VEC_APPEND(job->arena, &proof->tables, checker->tables.items, checker->tables.count);
    }
    SORT_BY(job->arena, proof->tables.items, proof->tables.count, start);
    SORT_BY(job->arena, proof->code_pointers.items, proof->code_pointers.count, site);
}
