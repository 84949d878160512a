#include "verify/own_tables.h"

#include "verify/equivalence.h"
#include "verify/evidence/registers.h"

enum { WORD = sizeof(uint64_t) };

typedef struct {
    uint64_t entries, old_entries, count;
} OwnTable;

/* The program could otherwise change the old table, and the copy would not see that. */
static bool is_constant(const Image *image, Range range)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        bool is_read_only = segment->p_type == PT_GNU_RELRO
                            || (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W));
        if (is_read_only && segment->p_vaddr <= range.start && range.start < range.end
            && range.end <= segment->p_vaddr + segment->p_memsz)
            return true;
    }
    return false;
}

static void check_entry(Checker *checker, const LoadedWords *words, const OwnTable *table,
                        uint64_t index)
{
    const Proof *proof = checker->proof;
    uint64_t site = table->entries + index * WORD;
    LoadedWord old = loaded_word_at(words, table->old_entries + index * WORD);
    uint64_t target = proof_read(proof->output, site, WORD);
    if (old.symbol)
        differs_for(checker, old.value, site,
                    "this entry is fixed, but the loader binds that of the table at " HEX,
                    table->old_entries);
    else if (!proof_case_holds(proof, target, old.value))
        differs_for(checker, old.value, site,
                    "an entry of a copy's own table leads to " HEX
                    ", which does not stand for " HEX,
                    target, old.value);
}

static void check_table(Checker *checker, const LoadedWords *words, const OwnTable *table)
{
    const Proof *proof = checker->proof;
    Range old = {table->old_entries, table->old_entries + table->count * WORD};
    if (!is_constant(proof->input, old)) {
        differs(checker, table->entries, "the table at " HEX " was copied, but is not constant",
                old.start);
        return;
    }
    for (uint64_t i = 0; i < table->count; i++)
        check_entry(checker, words, table, i);
}

void verify_own_tables(Proof *proof, Job *job)
{
    const Section *section = image_section_named(proof->output, OWN_TABLES_SECTION);
    if (!section)
        return;
    Checker *checker = proof_own_checker(proof);
    LoadedWords words = loaded_words_index(proof->input, (Range){0}, job->arena);
    Cursor cursor = {reader_of(section->bytes), section->header->sh_addr};
    while (reader_left(&cursor.reader)) {
        OwnTable table = {.old_entries = read_le(&cursor.reader, WORD)};
        table.count = read_le(&cursor.reader, WORD);
        table.entries = cursor_address(&cursor);
        if (cursor.reader.failed || table.count > reader_left(&cursor.reader) / WORD) {
            differs(checker, table.entries, "a copy's own table is cut short");
            return;
        }
        read_bytes(&cursor.reader, table.count * WORD);
        check_table(checker, &words, &table);
        *int_map_slot(job->arena, &proof->own_table_distances, table.entries - table.old_entries) =
            0;
    }
}

bool proof_reads_own_table(Checker *checker, const Span *span, const Instruction *original)
{
    const Proof *proof = checker->proof;
    uint64_t distance;
    if (!proof->own_table_distances.count
        || !proof->machine->reads_other_table(
            original, span_rest(proof, span, span->new_address.value), &distance)
        || int_map_get(&proof->own_table_distances, distance) == NO_INDEX)
        return false;
    Operation load = proof->machine->operation(checker->disassembler, original);
    if (load.kind == OPERATION_MOVE
        && label_escapes(checker, original->address + original->size, load.result))
        differs(
            checker, span->new_address.value,
            "this reads a new address for a label, which the program then stores or reads from");
    return true;
}
