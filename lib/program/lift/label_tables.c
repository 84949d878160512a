/* Nothing in a binary says where an array starts or ends. `goto *table[c + 1]` names its second
 * word, and a sparse one may have its last label thousands of words on. So a copy gets a table of
 * its own only for a load whose index is proved to be bounded, and that table has every word within
 * the bound:
 *
 *     movzbl (%rbx), %eax            the index is below 256,
 *     jmp    *table(,%rax,8)         so 256 words are copied, whatever they hold */
#include "program/lift/label_tables.h"

#include "program/lift/index_bound.h"
#include "program/lift/label_liveness.h"
#include "program/references.h"
#include "support/map.h"
#include "support/sort.h"

/* A table is indexed by an opcode, and few machines have more opcodes than this. */
enum { WORD = sizeof(uint64_t), MAX_OPCODES = 4096 };

static bool is_empty(const Program *program, Range gap)
{
    if (gap.end > gap.start + (uint64_t)MAX_OPCODES * WORD)
        return false;
    for (uint64_t site = gap.start; site < gap.end; site += WORD)
        if (program_word_at(program, site))
            return false;
    return true;
}

LabelTableVec find_label_tables(const Lifter *lifter)
{
    LabelTableVec tables = {0};
    VEC_EACH (table, &lifter->tables)
        if (table->form == FORM_ABSOLUTE_64)
            VEC_PUSH(lifter->scratch, &tables,
                     (LabelTable){{table->address, table->address + (uint64_t)table->count * WORD},
                                  .is_checked = table->is_checked});
    SORT_BY(lifter->scratch, tables.items, tables.count, labels.start);
    size_t kept = 0;
    VEC_EACH (table, &tables) {
        LabelTable *last = kept ? &tables.items[kept - 1] : NULL;
        if (!last || !is_empty(lifter->program, (Range){last->labels.end, table->labels.start})) {
            tables.items[kept++] = *table;
            continue;
        }
        last->labels.end = MAX(last->labels.end, table->labels.end);
        last->is_checked &= table->is_checked;
    }
    tables.count = kept;
    return tables;
}

static bool is_constant(const Program *program, const Section *section, Range range)
{
    const Elf64_Phdr *relro = image_segment_of_type(program->image, PT_GNU_RELRO);
    return !(section->header->sh_flags & SHF_WRITE)
           || (relro && range.start >= relro->p_vaddr
               && range.end <= relro->p_vaddr + relro->p_memsz);
}

/* A word that the loader binds to a symbol may be an entry too, and cannot be copied. */
static bool has_symbolic_word(const Program *program, Range range)
{
    for (uint64_t site = range.start; site < range.end; site += WORD) {
        const DynamicRelocation *dynamic = linkage_relocation_at(&program->linkage, site);
        if (dynamic && dynamic->rela
            && program->isa->dynamic_kind(ELF64_R_TYPE(dynamic->rela->r_info)) != DYNAMIC_RELATIVE)
            return true;
    }
    return false;
}

static void mark_blind_labels(const Lifter *lifter, uint32_t registers)
{
    const Body *body = lifter->body;
    for (uint32_t i = 0; i < body->block_count; i++) {
        bool is_blind = body->blocks[i].flags & (BLOCK_TABLE_TARGET | BLOCK_ADDRESS_TAKEN);
        for (uint32_t rest = registers; is_blind && rest; rest &= rest - 1)
            is_blind = register_is_dead_at(lifter, i, (uint8_t)__builtin_ctz(rest));
        body->blocks[i].flags |= is_blind ? BLOCK_BLIND_TO_LABEL : 0;
    }
}

/* The words that the loads from one start may read. */
typedef struct {
    Range words;
    bool can_be_copied;
} Extent;

void choose_table_loads(const Lifter *lifter, LabelReadVec reads, Arena *arena)
{
    const Program *program = lifter->program;
    if (!reads.count || lifter->body->computes_jumps)
        return;
    DataFlow flow = data_flow_create(lifter);
    IntMap extent_of = {0};
    VEC(Extent) extents = {0};
    size_t bounded_count = 0;
    bool *relies_on_bound = ARENA_NEW(arena, bool, lifter->body->insn_count);
    IndexVec way = {0};
    VEC_EACH (read, &reads) {
        if (read->result != NO_REGISTER
            && !load_serves_only_jumps(lifter, &lifter->body->insns[read->insn], read->result))
            continue;
        way.count = 0;
        uint64_t bound = prove_index_bound(&flow, read->insn, read->index, &way);
        if (!bound || bound > MAX_OPCODES)
            continue;
        VEC_EACH (insn, &way)
            relies_on_bound[*insn] = true;
        uint32_t *index = int_map_slot(lifter->scratch, &extent_of, read->start);
        if (*index == NO_INDEX) {
            *index = (uint32_t)extents.count;
            VEC_PUSH(lifter->scratch, &extents, (Extent){.words = {read->start, read->labels.end}});
        }
        Range *words = &extents.items[*index].words;
        words->end = MAX(words->end, read->start + bound * WORD);
        reads.items[bounded_count++] = *read;
    }
    reads.count = bounded_count;
    VEC_EACH (extent, &extents) {
        /* The base may be biased, so the array may well lie in the next section. */
        const Section *section = image_section_at(program->image, extent->words.start);
        if (!section || extent->words.end > section_range(section).end
            || (extent->words.end - extent->words.start) % WORD)
            continue;
        extent->can_be_copied = is_constant(program, section, extent->words)
                                && !has_symbolic_word(program, extent->words);
    }
    TableLoad *loads = ARENA_NEW(arena, TableLoad, reads.count);
    Body *body = lifter->body;
    uint32_t results = 0;
    VEC_EACH (read, &reads) {
        const Extent *extent = &extents.items[int_map_get(&extent_of, read->start)];
        if (!extent->can_be_copied)
            continue;
        loads[body->table_load_count++] =
            (TableLoad){body->insns[read->insn].address, extent->words};
        results |= register_bit(read->result);
    }
    mark_blind_labels(lifter, results);
    body->table_loads = loads;
    body->relies_on_bound = body->table_load_count ? relies_on_bound : NULL;
}
