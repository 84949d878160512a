#include "emit/relax.h"

#include "program/addresses.h"
#include "support/parallel.h"

/* Past the reach of short branches on every architecture, and within that of plain jumps. */
enum { FAR_AWAY = 16 << 20 };

Encoding statement_encoding(const Program *program, const FragmentDraft *draft,
                            const Statement *statement, uint64_t address, uint64_t target)
{
    const Function *function = &program->functions[draft->function];
    Encoding encoding = {
        .address = address, .target = target, .min_size = statement->size, .may_be_indirect = true};
    if (statement->kind == STATEMENT_BRANCH) {
        encoding.insn = statement->insns;
        encoding.bytes = function->code + (statement->insns->address - function->address);
        encoding.inverted = statement->flags & STATEMENT_INVERTED;
        if (statement->flags & STATEMENT_THROUGH_SLOT)
            encoding.stub = image_bytes_from(program->image, insn_target(statement->insns));
    }
    return encoding;
}

size_t statement_encode(const Program *program, const Statement *statement,
                        const Encoding *encoding, uint8_t *out)
{
    return statement->flags & STATEMENT_THROUGH_SLOT
               ? program->isa->encode_through_slot(encoding, out)
               : program->isa->encode(encoding, out);
}

static uint32_t padding_for(uint64_t address, uint64_t alignment, uint32_t max_padding)
{
    uint32_t padding = (uint32_t)(align_up(address, MAX(alignment, 1)) - address);
    return !max_padding || padding <= max_padding ? padding : 0;
}

static void set_offsets(Cluster *cluster)
{
    cluster->size = 0;
    VEC_EACH (statement, &cluster->statements) {
        if (statement->kind == STATEMENT_ALIGN)
            statement->size = padding_for(cluster->address + cluster->size, statement->alignment,
                                          statement->max_padding);
        statement->offset = cluster->size;
        cluster->size += statement->size;
    }
}

/* With `gives_up`, every branch is taken to be far, which ends a chain of growth at once. */
static bool grow_branches(const Program *program, Cluster *cluster, bool gives_up)
{
    bool has_grown = false;
    VEC_EACH (draft, &cluster->fragments) {
        for (uint32_t i = draft->first_statement;
             i < draft->first_statement + draft->statement_count; i++) {
            Statement *statement = &cluster->statements.items[i];
            bool to_label = statement->flags & STATEMENT_TO_LABEL;
            if ((statement->kind != STATEMENT_BRANCH && statement->kind != STATEMENT_JUMP)
                || (statement->size && !to_label))
                continue;
            uint64_t address = cluster->address + statement->offset;
            uint64_t target =
                to_label && !gives_up
                    ? cluster->address + cluster->statements.items[statement->label].offset
                    : address + FAR_AWAY;
            Encoding encoding = statement_encoding(program, draft, statement, address, target);
            uint8_t bytes[MAX_ENCODING_SIZE];
            uint32_t size = (uint32_t)statement_encode(program, statement, &encoding, bytes);
            has_grown |= size > statement->size;
            statement->size = MAX(statement->size, size);
        }
    }
    return has_grown;
}

static void relax_cluster(const Program *program, Cluster *cluster)
{
    /* Each branch that grows can push one more out of reach, which would take quadratic time. After
     * these rounds, branches take their long form. */
    enum { MAX_ROUNDS = 24 };
    int round = 0;
    do
        set_offsets(cluster);
    while (grow_branches(program, cluster, ++round > MAX_ROUNDS));
}

typedef struct {
    const Program *program;
    Assembly *assembly;
} Relaxation;

static bool has_alignment(const Cluster *cluster)
{
    VEC_EACH (statement, &cluster->statements)
        if (statement->kind == STATEMENT_ALIGN)
            return true;
    return false;
}

static void size_cluster(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const Relaxation *work = context;
    Cluster *cluster = &work->assembly->clusters[index];
    VEC_EACH (statement, &cluster->statements) {
        if (statement->kind == STATEMENT_COPY)
            statement->size = (uint32_t)(insn_end(&statement->insns[statement->insn_count - 1])
                                         - statement->insns->address);
        else if (statement->kind == STATEMENT_SNIPPET)
            statement->size = statement->snippet->size;
        else if (statement->kind == STATEMENT_LINK || statement->kind == STATEMENT_RETURN_SITE
                 || statement->kind == STATEMENT_NO_OP)
            statement->size = MAX(statement->size, work->program->isa->insn_alignment);
    }
    if (!has_alignment(cluster))
        relax_cluster(work->program, cluster);
}

/* The room that a cluster takes. A program may write a hook at a function's new address, and counts
 * on the room that compilers leave by aligning each function. */
static uint32_t room_of(const Program *program, const Cluster *cluster)
{
    enum { LONGEST_HOOK = 16 };
    const FragmentDraft *first = cluster->fragments.items;
    if (cluster->size >= LONGEST_HOOK || !cluster->fragments.count || !first->body)
        return cluster->size;
    const Function *function = &program->functions[first->function];
    return function_is_hookable(function) && !address_kept(program, first->body, function)
               ? LONGEST_HOOK
               : cluster->size;
}

uint64_t assembly_relax(const Program *program, Assembly *assembly, uint64_t address, Job *job)
{
    parallel_for(job, assembly->cluster_count, size_cluster, &(Relaxation){program, assembly});
    for (Cluster *cluster = assembly->clusters;
         cluster < assembly->clusters + assembly->cluster_count; cluster++) {
        address += program->isa->insn_alignment; /* a trap, where symbols.c starts its symbol */
        address += padding_for(address, cluster->alignment, cluster->max_padding);
        cluster->address = align_up(address, MAX(cluster->least_alignment, 1));
        /* Padding depends on the address, so these cannot be sized beforehand. */
        if (has_alignment(cluster))
            relax_cluster(program, cluster);
        address = cluster->address + room_of(program, cluster);
    }
    return address;
}
