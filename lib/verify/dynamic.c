/* What the loader reads: the entry point, dynamic tags and relocations, and the GOT. */
#include "support/parallel.h"
#include "support/text.h"
#include "verify/equivalence.h"
#include "llvm/object.h"

enum { BATCH_SIZE = 8192 };

/* A section in both files. */
typedef struct {
    const Section *before, *after;
} Pair;

static uint64_t address_in(const Section *section, const void *field)
{
    return section->header->sh_addr + (uint64_t)((const uint8_t *)field - section->bytes.data);
}

/* Any other change to a table is left unexplained, and verify_old_bytes reports it. */
static void explain(const Proof *proof, uint64_t site, size_t size)
{
    proof_mark(proof, MARK_EXPLAINED, site, size);
}

static void settle_word(Checker *checker, bool holds, const char *what, uint64_t site,
                        uint64_t value, uint64_t original)
{
    if (!holds)
        differs(checker, site, "%s is " HEX ", which does not stand for " HEX, what, value,
                original);
    if (value != original) {
        explain(checker->proof, site, 8);
        checker->tallies[TALLY_POINTERS]++;
    }
}

static void check_pointer(Checker *checker, const char *what, uint64_t site, uint64_t value,
                          uint64_t original)
{
    settle_word(checker, proof_pointer_holds(checker, site, value, original), what, site, value,
                original);
}

/* For an address of code that is only ever called. */
static void check_entry(Checker *checker, const char *what, uint64_t site, uint64_t value,
                        uint64_t original)
{
    settle_word(checker, proof_entry_holds(checker->proof, value, original), what, site, value,
                original);
}

static void check_word(Checker *checker, const char *what, uint64_t site)
{
    check_pointer(checker, what, site, proof_read(checker->proof->output, site, 8),
                  proof_read(checker->proof->input, site, 8));
}

/* verify_exports checks the tags of tables that may grow. */
static bool holds_table_address(int64_t tag)
{
    switch (tag) {
    case DT_RELA:
    case DT_JMPREL:
    case DT_RELR:
    case DT_VERDEF:
    case DT_VERNEED: return true;
    default: return false;
    }
}

static uint64_t past_start_up(const Proof *proof, uint64_t address)
{
    return address && address == proof->start_up ? proof->after_start_up : address;
}

/* A table of relocations may be several sections, which must stay together. */
static void check_whole_table(Checker *checker, int64_t start_tag, int64_t size_tag)
{
    const Proof *proof = checker->proof;
    const Elf64_Dyn *start = image_dynamic_entry(proof->input, start_tag);
    const Elf64_Dyn *size = image_dynamic_entry(proof->input, size_tag);
    if (!start || !size || !size->d_un.d_val)
        return;
    uint64_t first = start->d_un.d_ptr, last = first + size->d_un.d_val - 1;
    if (proof_moved(proof, last) - proof_moved(proof, first) != last - first)
        differs(checker, first, "only a part of this table of relocations has moved");
}

static void check_tags(Checker *checker)
{
    const Proof *proof = checker->proof;
    const Elf64_Phdr *segment = image_segment_of_type(proof->input, PT_DYNAMIC);
    for (size_t i = 0; segment && i < proof->input->dynamic_count; i++) {
        const Elf64_Dyn *entry = &proof->input->dynamic[i];
        uint64_t site = segment->p_vaddr + i * sizeof *entry + offsetof(Elf64_Dyn, d_un);
        uint64_t value = proof_read(proof->output, site, 8);
        uint64_t original = entry->d_un.d_ptr;
        if (entry->d_tag == DT_INIT && value == proof->start_up)
            explain(proof, site, 8);
        if (entry->d_tag == DT_RELACOUNT && proof->resolver) {
            explain(proof, site, 8);
            if (value)
                differs(checker, site, "DT_RELACOUNT counts a relocation that is not relative");
        }
        if (entry->d_tag == DT_INIT || entry->d_tag == DT_FINI)
            check_entry(checker, "DT_INIT or DT_FINI", site, past_start_up(proof, value), original);
        else if (holds_table_address(entry->d_tag) && value == proof_moved(proof, original))
            explain(proof, site, 8);
        else if (holds_table_address(entry->d_tag))
            differs(checker, site, "dynamic tag %#" PRIx64 " is " HEX ", but its table is at " HEX,
                    (uint64_t)entry->d_tag, value, proof_moved(proof, original));
    }
}

/* An address inside a function, given from its symbol, would move with the symbol. */
static void check_symbolic(Checker *checker, const Elf64_Rela *rela, uint64_t site)
{
    const SymbolTable *before = &checker->proof->input->dynsym;
    const SymbolTable *after = &checker->proof->output->dynsym;
    size_t index = ELF64_R_SYM(rela->r_info);
    size_t new_index = proof_symbol_index(checker->proof, index);
    if (rela->r_addend && index < before->count && new_index < after->count
        && before->items[index].st_value != after->items[new_index].st_value)
        differs(checker, site, "a relocation counts from %s, which has moved",
                symbol_name(before, &before->items[index]));
}

static void check_renumbered(Checker *checker, const Elf64_Rela *rela, const Elf64_Rela *original,
                             uint64_t addend_site)
{
    uint64_t index = proof_symbol_index(checker->proof, ELF64_R_SYM(original->r_info));
    uint64_t site = addend_site - offsetof(Elf64_Rela, r_addend) + offsetof(Elf64_Rela, r_info);
    if (index == ELF64_R_SYM(original->r_info))
        return;
    explain(checker->proof, site, sizeof rela->r_info);
    if (rela->r_info != ELF64_R_INFO(index, ELF64_R_TYPE(original->r_info)))
        differs(checker, site, "a relocation names another symbol than it did");
}

static void note_place(Checker *checker, uint64_t place)
{
    proof_mark(checker->proof, MARK_LOADER_SET, place, 1);
    if (proof_is_vacated(checker->proof, place))
        differs(checker, place, "the loader writes here, where a section was that has moved");
}

static void check_relocation(Checker *checker, const Elf64_Rela *rela, const Elf64_Rela *original,
                             uint64_t site)
{
    const Proof *proof = checker->proof;
    uint64_t type = ELF64_R_TYPE(original->r_info);
    uint64_t addend = (uint64_t)rela->r_addend;
    check_renumbered(checker, rela, original, site);
    if (type == proof->machine->relative_relocation) {
        check_pointer(checker, "a relocation's addend", site, addend, (uint64_t)original->r_addend);
        proof_note_word(checker, original->r_offset, (uint64_t)original->r_addend);
    } else if (type == proof->machine->ifunc_relocation)
        check_entry(checker, "an ifunc's resolver", site, addend, (uint64_t)original->r_addend);
    else if (type
             != proof->machine->jump_slot_relocation) /* whose addend, if any, names its stub */
        check_symbolic(checker, original, site);

    /* Some linkers also store the address, and a lazy slot starts as one into the PLT. */
    uint64_t place = original->r_offset;
    uint64_t stored = proof_read(proof->output, place, 8);
    uint64_t was_stored = proof_read(proof->input, place, 8);
    if (stored != was_stored)
        check_entry(checker, "a relocated word", place, stored, was_stored);
    if (type)
        note_place(checker, place);
}

/* The resolver gives the load base, so the first relocation may count from it instead. */
static void check_resolver_use(const Proof *proof, Pair pair)
{
    const Elf64_Dyn *table = image_dynamic_entry(proof->input, DT_RELA);
    RelocationTable before = section_relocations(pair.before);
    if (!proof->resolver)
        return;
    if (!table || table->d_un.d_ptr != pair.before->header->sh_addr)
        return; /* the loader does not start with this section */
    if (!before.count || before.items->r_info != proof->machine->relative_relocation)
        return; /* only a relative relocation adds the load base */
    /* The loader may copy a thread's initial values before it runs any resolver. */
    const Elf64_Phdr *tls = image_segment_of_type(proof->input, PT_TLS);
    if (tls && before.items->r_offset - tls->p_vaddr < tls->p_filesz)
        return;
    const Elf64_Rela *first = section_relocations(pair.after).items;
    uint64_t resolver = proof->output->dynsym.section->header->sh_info - 1;
    if (first->r_info == ELF64_R_INFO(resolver, proof->machine->pointer_relocation))
        explain(proof, address_in(pair.after, &first->r_info), sizeof first->r_info);
}

typedef struct {
    const Proof *proof;
    const Section *section;
    RelocationTable before, after;
} Relocations;

static void check_relocation_batch(void *context, size_t index, Worker *worker)
{
    const Relocations *tables = context;
    const Elf64_Rela *items = tables->after.items;
    for (size_t i = index * BATCH_SIZE; i < MIN((index + 1) * BATCH_SIZE, tables->after.count); i++)
        check_relocation(proof_checker(tables->proof, worker), &items[i], &tables->before.items[i],
                         address_in(tables->section, &items[i].r_addend));
}

static void check_relocations(const Proof *proof, Pair pair, Job *job)
{
    Relocations tables = {proof, pair.after, section_relocations(pair.before),
                          section_relocations(pair.after)};
    check_resolver_use(proof, pair);
    parallel_for(job, (tables.after.count + BATCH_SIZE - 1) / BATCH_SIZE, check_relocation_batch,
                 &tables);
}

static void check_packed_relocations(Checker *checker, const Section *section)
{
    const Proof *proof = checker->proof;
    Bytes file = proof->input->file->bytes;
    ObjectTable words = {section->bytes.data, section->bytes.size / 8};
    size_t count = object_unpack_relr(file.data, file.size, words, NULL, 0);
    uint64_t *places = ARENA_NEW(checker->arena, uint64_t, count);
    object_unpack_relr(file.data, file.size, words, places, count);
    for (size_t i = 0; i < count; i++) {
        check_word(checker, "a relocated word", places[i]);
        proof_note_word(checker, places[i], proof_read(proof->input, places[i], 8));
        note_place(checker, places[i]);
    }
}

/* The linker fills the slots of a program with a fixed address, and leaves no relocation. */
static void check_slots(Checker *checker, const Section *section)
{
    for (uint64_t at = 0; at + 8 <= section->bytes.size; at += 8)
        if (!proof_marked(checker->proof, MARK_LOADER_SET, section->header->sh_addr + at))
            check_word(checker, "a GOT slot", section->header->sh_addr + at);
}

static void check_build_id(Checker *checker)
{
    const Proof *proof = checker->proof;
    Bytes before = proof->input->build_id;
    Bytes after = proof->output->build_id;
    for (size_t i = 0; i < proof->output->section_count && after.size; i++) {
        const Section *section = &proof->output->sections[i];
        if (!section_is_loaded(section)
            || (uintptr_t)after.data - (uintptr_t)section->bytes.data >= section->bytes.size)
            continue;
        uint64_t site = address_in(section, after.data);
        explain(proof, site, after.size);
        if (before.size == after.size && memcmp(before.data, after.data, after.size) == 0)
            differs(checker, site, "the build-id is still the input's");
    }
}

void verify_dynamic_tables(const Proof *proof, Job *job)
{
    const Image *input = proof->input;
    Checker *checker = proof_own_checker(proof);
    uint64_t entry = past_start_up(proof, proof->output->header->e_entry);
    if (!proof_entry_holds(proof, entry, input->header->e_entry))
        differs(checker, entry, "the entry point does not stand for " HEX, input->header->e_entry);
    check_tags(checker);
    check_whole_table(checker, DT_RELA, DT_RELASZ);
    check_whole_table(checker, DT_JMPREL, DT_PLTRELSZ);
    check_whole_table(checker, DT_RELR, DT_RELRSZ);
    check_build_id(checker);
    for (size_t i = 0; i < input->section_count; i++) {
        Pair pair = {&input->sections[i], proof->counterparts[i]};
        switch (pair.after ? pair.after->header->sh_type : SHT_NULL) {
        case SHT_RELA: check_relocations(proof, pair, job); break;
        case SHT_RELR: check_packed_relocations(checker, pair.before); break;
        default: break;
        }
    }
    for (size_t i = 0; i < input->section_count && input->header->e_type == ET_EXEC; i++)
        if (proof->counterparts[i] && starts_with(input->sections[i].name, ".got"))
            check_slots(checker, &input->sections[i]);
}
