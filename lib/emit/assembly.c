#include "emit/assembly.h"

#include "program/addresses.h"
#include "program/references.h"

/* An instruction that Isa.is_page_end_hazard names must not start in this many bytes at the end of
 * a page of this size. No-ops take it to the next page if it would. */
enum { HAZARD_PAGE_END = 8, HAZARD_PAGE_SIZE = 4096 };

uint32_t cluster_add(Cluster *cluster, const Body *body, uint32_t function, Statement statement,
                     Arena *arena)
{
    uint32_t index = (uint32_t)cluster->statements.count;
    if (!cluster->fragments.count || VEC_LAST(&cluster->fragments)->function != function)
        VEC_PUSH(arena, &cluster->fragments, (FragmentDraft){body, function, index, 0});
    VEC_LAST(&cluster->fragments)->statement_count++;
    VEC_PUSH(arena, &cluster->statements, statement);
    return index;
}

static bool may_end_in_access(const Cluster *cluster)
{
    size_t count = cluster->statements.count;
    while (count
           && (cluster->statements.items[count - 1].kind == STATEMENT_MARK
               || cluster->statements.items[count - 1].kind == STATEMENT_ALIGN))
        count--;
    const Statement *last = count ? &cluster->statements.items[count - 1] : NULL;
    return last && (last->kind == STATEMENT_COPY || last->kind == STATEMENT_BRANCH)
           && last->insns[last->insn_count - 1].traits & INSN_MAY_FAULT;
}

/* `end` is that of the instructions which are copied together. */
static bool shuns_page_end(const Program *program, const Insn *insn, const Insn *end)
{
    if (!program->isa->is_page_end_hazard)
        return false;
    bool keeps_its_successor = insn + 1 < end && !(insn[1].traits & INSN_PADDING);
    Bytes code = image_bytes_from(program->image, insn->address);
    code.size = insn->size + (keeps_its_successor ? insn[1].size : 0);
    return program->isa->is_page_end_hazard(code);
}

void cluster_add_copies(Cluster *cluster, const Program *program, const Body *body,
                        uint32_t function, const Insn *insns, size_t count, uint8_t flags,
                        Arena *arena)
{
    Statement *open = NULL;
    for (const Insn *insn = insns; insn < insns + count; insn++) {
        if (insn->traits & INSN_PADDING) {
            open = NULL;
            continue;
        }
        bool is_plain = insn_keeps_its_size(program, &program->functions[function], insn);
        /* The compiler's no-op has been dropped, or the new order has brought the two together. */
        if (!open && insn->traits & INSN_SHUNS_ACCESS && may_end_in_access(cluster)) {
            cluster_add(cluster, body, function,
                        (Statement){.origin = insn->address,
                                    .kind = STATEMENT_NO_OP,
                                    .flags = flags & STATEMENT_IS_PRIMARY},
                        arena);
            flags &= (uint8_t)~STATEMENT_IS_PRIMARY;
        }
        if (shuns_page_end(program, insn, insns + count)) {
            cluster_add(cluster, body, function,
                        (Statement){.origin = insn->address,
                                    .alignment = HAZARD_PAGE_SIZE,
                                    .max_padding = HAZARD_PAGE_END,
                                    .kind = STATEMENT_ALIGN,
                                    .flags = flags & STATEMENT_IS_PRIMARY},
                        arena);
            flags &= (uint8_t)~STATEMENT_IS_PRIMARY;
            open = NULL;
        }
        if (!open || !is_plain) {
            Statement statement = {.origin = insn->address,
                                   .destination = is_plain ? 0 : insn_target(insn),
                                   .insns = insn,
                                   .kind = is_plain ? STATEMENT_COPY : STATEMENT_BRANCH,
                                   .flags = flags};
            cluster_add(cluster, body, function, statement, arena);
            open = VEC_LAST(&cluster->statements);
            flags &= (uint8_t)~STATEMENT_IS_PRIMARY;
        }
        open->insn_count++;
        open = is_plain ? open : NULL;
    }
}

void cluster_add_branch_stubs(Cluster *cluster, const Program *program, Arena *arena)
{
    size_t fragment_count = program->isa->needs_branch_stubs ? cluster->fragments.count : 0;
    uint32_t first_stub = (uint32_t)cluster->statements.count;
    for (size_t i = 0; i < fragment_count; i++) {
        FragmentDraft draft = cluster->fragments.items[i];
        Range own = function_range(&program->functions[draft.function]);
        for (uint32_t at = draft.first_statement;
             at < MIN(first_stub, draft.first_statement + draft.statement_count); at++) {
            Statement branch = cluster->statements.items[at];
            if (branch.kind != STATEMENT_BRANCH || branch.insns->flow != FLOW_BRANCH
                || branch.flags & STATEMENT_TO_LABEL)
                continue;
            Statement stub = {.origin = range_contains(own, branch.destination) ? branch.destination
                                                                                : branch.origin,
                              .destination = branch.destination,
                              .kind = STATEMENT_JUMP};
            uint32_t label = cluster_add(cluster, draft.body, draft.function, stub, arena);
            cluster->statements.items[at].label = label;
            cluster->statements.items[at].flags |= STATEMENT_TO_LABEL;
        }
    }
}

Cluster cluster_keep(Cluster cluster, Worker *worker)
{
    cluster.statements.items = arena_copy(&worker->stage, cluster.statements.items,
                                          cluster.statements.count, sizeof(Statement));
    cluster.statements.capacity = cluster.statements.count;
    cluster.fragments.items = arena_copy(&worker->stage, cluster.fragments.items,
                                         cluster.fragments.count, sizeof(FragmentDraft));
    cluster.fragments.capacity = cluster.fragments.count;
    return cluster;
}

bool insn_can_be_door(const Program *program, const Insn *insn)
{
    if (!patch_is_in_one_page(insn->address, program->isa->door_size))
        return false;
    return insn->size >= program->isa->door_size
           && !(insn->traits & (INSN_SKIPPABLE_PREFIX | INSN_LANDING))
           && bitmap_next(&program->references->entered, insn->address + 1, insn_end(insn))
                  == insn_end(insn);
}

/* Programs keep tags in the low bits of function pointers, and C++ tells pointers to virtual
 * members by the lowest. Nothing says how many are used, so all that the linker had to keep clear
 * stay so. */
uint32_t address_alignment(const Program *program, const Function *function)
{
    const Section *section =
        function->is_pointed_at && !address_kept_by_references(program, function)
            ? image_section_at(program->image, function->address)
            : NULL;
    uint64_t bits = function->address | (section ? MAX(section->header->sh_addralign, 2) : 1);
    return (uint32_t)MAX(bits & -bits, program->isa->insn_alignment);
}
