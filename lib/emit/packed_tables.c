/* A table of distances is right wherever it lies, so old and new code may pass the address of
 * either table to each other. */
#include "emit/packed_tables.h"

#include "support/map.h"

enum { ENTRY_SIZE = 4, CACHE_LINE = 64 };

typedef struct {
    const Program *program;
    Code *code;
    uint64_t address;
    Buffer entries;
    IntMap offsets; /* by old address */
} Packer;

/* Unoptimised code takes a table's address twice, and a door may lie between the two. */
static bool is_named_once(const Body *body, const JumpTable *table)
{
    size_t count = 0;
    for (const Insn *insn = body->insns; insn < body->insns + body->insn_count; insn++)
        count += insn->use != USE_NONE && insn_target(insn) == table->address;
    return count == 1;
}

static const JumpTable *packable_table(const Body *body, const Insn *insn)
{
    for (uint32_t i = 0; insn->use == USE_ADDRESS && i < body->table_count; i++) {
        const JumpTable *table = &body->tables[i];
        if (table->address == insn_target(insn) && table->form == FORM_RELATIVE_32)
            return table->is_whole && is_named_once(body, table) ? table : NULL;
    }
    return NULL;
}

static uint64_t new_address_of(Packer *packer, const JumpTable *table)
{
    uint32_t *offset = int_map_slot(packer->entries.arena, &packer->offsets, table->address);
    if (*offset != NO_INDEX)
        return packer->address + *offset;
    *offset = (uint32_t)packer->entries.size;
    uint64_t address = packer->address + *offset;
    for (uint32_t i = 0; i < table->count; i++)
        buffer_le(&packer->entries, ENTRY_SIZE,
                  code_forward(packer->code, table->targets[i]) - address);
    return address;
}

static void pack_for_statement(Packer *packer, const Body *body, const Statement *statement,
                               uint64_t start)
{
    for (const Insn *insn = statement->insns; insn < statement->insns + statement->insn_count;
         insn++) {
        const JumpTable *table = packable_table(body, insn);
        if (!table)
            continue;
        uint64_t address = start + (insn->address - statement->insns->address);
        uint8_t *copy = (uint8_t *)packer->code->bytes.data + (address - packer->code->address);
        uint8_t bytes[MAX_ENCODING_SIZE];
        Encoding encoding = {insn, copy, address, .target = new_address_of(packer, table)};
        if (packer->program->isa->adjust(&encoding, bytes))
            memcpy(copy, bytes, insn->size);
    }
}

size_t code_pack_tables(const Program *program, Code *code, Output *output)
{
    Packer packer = {program, code, output_next_address(output, AREA_READ_ONLY, CACHE_LINE),
                     .entries.arena = output->arena};
    for (size_t i = 0; i < code->assembly->cluster_count; i++) {
        const Cluster *cluster = &code->assembly->clusters[i];
        const Body *body = cluster->fragments.count ? cluster->fragments.items->body : NULL;
        VEC_EACH (statement, &cluster->statements)
            if (body && body->table_count && statement->kind == STATEMENT_COPY)
                pack_for_statement(&packer, body, statement, cluster->address + statement->offset);
    }
    if (packer.entries.size)
        output_add_section(output, (NewSection){.name = PACKED_TABLES_SECTION,
                                                .area = AREA_READ_ONLY,
                                                .type = SHT_PROGBITS,
                                                .alignment = CACHE_LINE,
                                                .bytes = buffer_bytes(&packer.entries)});
    return packer.offsets.count;
}
