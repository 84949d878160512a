/* The output's .eh_frame still describes the old code, and its index finds every record. */
#include "verify/unwinding.h"

#include "support/parallel.h"
#include "support/sort.h"
#include "verify/equivalence.h"

typedef struct {
    const Image *image, *input;
    FrameList list;
} Side;

static void read_side(void *context, size_t index, Worker *worker)
{
    Side *side = (Side *)context + index;
    side->list = frame_list_read(side->image, side->input, &worker->arena);
}

/* Records are padded with zeros, which do nothing. */
static bool same_instructions(Bytes a, Bytes b)
{
    size_t shared = MIN(a.size, b.size);
    Bytes longer = a.size > b.size ? a : b;
    for (size_t i = shared; i < longer.size; i++)
        if (longer.data[i])
            return false;
    return !shared || memcmp(a.data, b.data, shared) == 0;
}

/* A bit for each of the augmentations that have no data. */
static unsigned plain_letters(const DwarfCie *cie)
{
    unsigned bits = 0;
    for (const char *letter = "SBG"; *letter; letter++)
        bits = bits << 1 | (strchr(cie->augmentation, *letter) != NULL);
    return bits;
}

bool proof_same_common(Checker *checker, const FrameRecord *record, const FrameRecord *original)
{
    const FrameCommon *a = record->common;
    const FrameCommon *b = original->common;
    if (a->personality != b->personality)
        return differs(checker, record->start, "the personality routine is " HEX ", and was " HEX,
                       a->personality, b->personality);
    const DwarfCie *own = &a->fields;
    const DwarfCie *old = &b->fields;
    return (own->code_factor == old->code_factor && own->data_factor == old->data_factor
            && own->return_column == old->return_column && plain_letters(own) == plain_letters(old)
            && own->instruction_count == old->instruction_count
            && memcmp(a->instructions, b->instructions, own->instruction_count * sizeof(DwarfCfi))
                   == 0)
           || differs(checker, record->start, "the CIE of the unwind record at " HEX " has changed",
                      record->address);
}

static size_t first_at(const FrameList *list, uint64_t start)
{
    return LOWER_BOUND(list->records.items, list->records.count, start, start);
}

/* An exception table may have moved, if its routine is one that handlers_read stands for. */
static bool same_handlers(Checker *checker, const FrameRecord *record, const FrameRecord *original)
{
    const Proof *proof = checker->proof;
    if (!original->lsda || !proof_is_vacated(proof, original->lsda))
        return record->lsda == original->lsda;
    Handlers own, old;
    if (!record->lsda)
        return false;
    if (!original->common->reads_any_encoding)
        return false; /* its routine may read the table in some other way */
    if (!handlers_read(proof->output, record, checker->arena, &own)
        || !handlers_read(proof->input, original, checker->arena, &old))
        return false;
    if (own.ranges.count != old.ranges.count)
        return false;
    AddressVec actions = {0};
    for (size_t i = 0; i < old.ranges.count; i++) {
        if (memcmp(&own.ranges.items[i], &old.ranges.items[i], sizeof(HandledRange)) != 0)
            return false;
        uint64_t action = old.ranges.items[i].pad ? old.ranges.items[i].action : 0;
        if (action && (!actions.count || *VEC_LAST(&actions) != action))
            VEC_PUSH(checker->arena, &actions, action);
    }
    uint64_t own_digest, old_digest;
    return handlers_digest(proof->output, &own, &actions, &own_digest)
           && handlers_digest(proof->input, &old, &actions, &old_digest)
           && own_digest == old_digest;
}

/* Linkers that fold functions may leave several records for one; any of them will do. */
static void check_kept(Checker *checker, const FrameRecord *record, const FrameRecord *original,
                       const FrameRecord *end)
{
    for (; original < end && original->start == record->start; original++) {
        if (original->end == record->end && same_handlers(checker, record, original)
            && same_instructions(original->instructions, record->instructions)) {
            proof_same_common(checker, record, original);
            return;
        }
    }
    differs(checker, record->start, "the unwind record at " HEX " is not one that the input had",
            record->address);
}

static void check_old_records(Checker *checker, const FrameList *before, const FrameList *after)
{
    const Proof *proof = checker->proof;
    size_t next = 0;
    VEC_EACH (original, &before->records) {
        const FrameRecord *records = after->records.items;
        for (; next < after->records.count && records[next].start <= original->start; next++)
            check_kept(checker, &records[next], original,
                       before->records.items + before->records.count);
        const Section *section = image_section_at(proof->input, original->start);
        if (section && section->header->sh_type == SHT_PROGBITS
            && (!next || records[next - 1].start != original->start))
            differs(checker, original->start, "the unwind record for this code is gone");
    }
    for (; next < after->records.count; next++) {
        const FrameRecord *record = &after->records.items[next];
        size_t at =
            LOWER_BOUND(proof->map.fragments, proof->map.fragment_count, range, record->start);
        if (at == proof->map.fragment_count || proof->map.fragments[at].range.start != record->start
            || (next && record[-1].end > record->start))
            differs(checker, record->address, "an unwind record describes no copy");
    }
}

static bool lists_record(const FrameList *list, size_t first, uint64_t address)
{
    const FrameRecord *records = list->records.items;
    for (size_t i = first; i < list->records.count && records[i].start == records[first].start; i++)
        if (records[i].address == address)
            return true;
    return false;
}

static bool may_be_unlisted(const Proof *proof, uint64_t code)
{
    const Section *section = image_section_at(proof->output, code);
    if (!section || !section_is_code(section))
        return true; /* the linker has dropped this code */
    if (image_segment_of_type(proof->input, PT_GNU_EH_FRAME))
        return false;
    /* Without an index, the unwinder never found the entry point's record. */
    const AddressMap *map = &proof->map;
    size_t at = LOWER_BOUND(map->fragments, map->fragment_count, range.start, code);
    bool is_copy = at < map->fragment_count && map->fragments[at].range.start == code;
    return (is_copy ? map->fragments[at].old.start : code) == proof->input->header->e_entry;
}

static size_t skip_unlisted(const Proof *proof, const FrameList *list, size_t next, uint64_t listed)
{
    while (next < list->records.count && list->records.items[next].start < listed
           && may_be_unlisted(proof, list->records.items[next].start))
        next++;
    return next;
}

static void check_index_entries(Checker *checker, Cursor *cursor, const FrameList *list)
{
    uint64_t last = 0;
    size_t next = 0; /* the first record that no entry has named */
    while (reader_left(&cursor->reader)) {
        uint64_t site = cursor_address(cursor);
        uint64_t code = cursor->address + (uint64_t)sign_extend(read_le(&cursor->reader, 4), 32);
        uint64_t record = cursor->address + (uint64_t)sign_extend(read_le(&cursor->reader, 4), 32);
        next = skip_unlisted(checker->proof, list, next, code);
        size_t first = next && code == last ? first_at(list, code) : next;
        if (first == list->records.count || list->records.items[first].start != code
            || !lists_record(list, first, record)) {
            differs(checker, site,
                    "the unwind index leads from " HEX " to " HEX ", which is not the next record",
                    code, record);
            return;
        }
        for (last = code; next < list->records.count && list->records.items[next].start == code;)
            next++;
    }
    next = skip_unlisted(checker->proof, list, next, UINT64_MAX);
    if (next < list->records.count)
        differs(checker, list->records.items[next].start, "the unwind index lacks this code");
}

static void check_index(Checker *checker, const FrameList *list)
{
    enum { VERSION = 1, SEARCH_TABLE = DW_EH_PE_datarel | DW_EH_PE_sdata4, ENTRY_SIZE = 8 };
    const Image *output = checker->proof->output;
    const Elf64_Phdr *segment = image_segment_of_type(output, PT_GNU_EH_FRAME);
    const Section *frames = image_section_named(output, ".eh_frame");
    if (!segment) {
        differs(checker, frames->header->sh_addr, "no PT_GNU_EH_FRAME leads to the unwind tables");
        return;
    }
    Cursor cursor = cursor_at(output, segment->p_vaddr);
    cursor.reader.size = MIN(cursor.reader.size, segment->p_filesz);
    uint8_t header[4];
    store_le(header, sizeof header, read_le(&cursor.reader, sizeof header));
    uint64_t start = cursor_pointer(&cursor, header[1]);
    uint64_t count = cursor_pointer(&cursor, header[2]);
    bool has_usual_form = !cursor.reader.failed && header[0] == VERSION && header[3] == SEARCH_TABLE
                          && !((header[1] | header[2]) & DW_EH_PE_indirect);
    bool fills_segment = count * ENTRY_SIZE == reader_left(&cursor.reader);
    if (!has_usual_form || !fills_segment || start != frames->header->sh_addr)
        differs(checker, segment->p_vaddr, "the header of the unwind index is wrong");
    else
        check_index_entries(checker, &cursor, list);
}

/* Equal instructions make equal frames, but their handlers could differ. */
static void check_folded(Checker *checker, const FrameList *before)
{
    VEC_EACH (fold, &checker->proof->map.folds) {
        const FrameRecord *own = frame_list_find(before, fold->address);
        const FrameRecord *twin = frame_list_find(before, fold->twin);
        if (!own || !twin || own->lsda || twin->lsda)
            differs(checker, fold->address,
                    "this function may not unwind as " HEX ", whose copy it shares", fold->twin);
    }
}

bool verify_frame_records(Proof *proof, Job *job)
{
    Side sides[] = {{proof->input, .input = proof->input}, {proof->output, .input = proof->input}};
    parallel_for(job, COUNT_OF(sides), read_side, sides);
    proof->old_frames = sides[0].list;
    proof->new_frames = sides[1].list;
    uint64_t damage =
        proof->old_frames.damage ? proof->old_frames.damage : proof->new_frames.damage;
    return !damage || differs(proof_own_checker(proof), damage, "an unwind record cannot be read");
}

void verify_unwinding(const Proof *proof, Job *job)
{
    Checker *checker = proof_own_checker(proof);
    const FrameList *before = &proof->old_frames;
    const FrameList *after = &proof->new_frames;
    check_old_records(checker, before, after);
    check_folded(checker, before);
    if (after->records.count)
        check_index(checker, after);
    verify_copied_frames(proof, before, after, job);
}
