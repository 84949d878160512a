/* Landing stubs: jumps to the landing pads that lie before a fragment.
 *
 * An exception table names a pad by its distance from the start of the fragment. Compilers write
 * only positive distances, and each language's runtime parses the table itself: Crystal's aborts on
 * a signed encoding. But a pad that never ran is in the old code, below all copies. So unless the
 * personality routine is a known one, the table names a stub, after every other fragment:
 *
 *     old code:   .Lpad:  ...
 *     the copy:   .Lcopy: call g        the call site's pad is .Lstub - .Lcopy
 *     the stub:   .Lstub: jmp .Lpad
 *
 * A stub changes no register. It is an ordinary fragment that stands for the pad's address, so it
 * has the pad's unwind rules and name, and it repeats the pad's landing mark. */
#include "emit/landing_stubs.h"

#include "support/map.h"
#include "support/parallel.h"
#include "support/sort.h"
#include "unwind/lsda.h"

/* The position of the stubs, which come after every other fragment. */
#define AFTER_ALL UINT64_MAX

typedef struct {
    uint64_t address;
    const Body *body;
    uint64_t position; /* of the fragment whose table names it */
} PadUse;

typedef VEC(PadUse) PadUseVec;

/* A fragment that has an exception table. */
typedef struct {
    uint64_t function;
    uint32_t cluster, draft;
} DraftWithLsda;

typedef struct {
    const Program *program;
    const Assembly *assembly;
    VEC(DraftWithLsda) drafts; /* sorted by function */
    IndexVec starts;           /* in `drafts`, of each function and of the end */
    PadUseVec *uses;           /* by index in `starts` */
} PadSearch;

/* Orders statements as their addresses will be. */
static uint64_t position_of(uint64_t cluster, uint32_t statement)
{
    return cluster << 32 | statement;
}

static uint64_t old_end_of(const Statement *statement)
{
    bool is_copy = statement->kind == STATEMENT_COPY;
    return is_copy ? insn_end(&statement->insns[statement->insn_count - 1]) : statement->origin + 1;
}

static void find_uses_in_draft(const PadSearch *search, const DraftWithLsda *place,
                               const Lsda *lsda, PadUseVec *uses, Arena *arena)
{
    const Cluster *cluster = &search->assembly->clusters[place->cluster];
    const FragmentDraft *draft = &cluster->fragments.items[place->draft];
    const Statement *statements = cluster->statements.items;
    uint32_t end = draft->first_statement + draft->statement_count;
    /* A distance of 0 means no pad, so a pad must come after something that has a size. */
    uint32_t first = draft->first_statement;
    while (
        first + 1 < end
        && (statements[first].kind == STATEMENT_MARK || statements[first].kind == STATEMENT_ALIGN))
        first++;
    for (uint32_t i = draft->first_statement; i < end; i++)
        for (size_t at = LOWER_BOUND(lsda->sites, lsda->site_count, end, statements[i].origin + 1);
             at < lsda->site_count && lsda->sites[at].start < old_end_of(&statements[i]); at++) {
            PadUse use = {lsda->sites[at].landing_pad, draft->body,
                          position_of(place->cluster, first)};
            if (use.address && (!uses->count || memcmp(VEC_LAST(uses), &use, sizeof use) != 0))
                VEC_PUSH(arena, uses, use);
        }
}

/* A stub is in the call site that its pad is in, and so may need a further stub. */
static void find_uses_in_stubs(const Lsda *lsda, PadUseVec *uses, Worker *worker)
{
    enum { LANDING_MARK_SIZE = 4 };
    bool *is_seen = ARENA_NEW(&worker->scratch, bool, lsda->site_count);
    for (size_t i = 0; i < uses->count; i++) {
        PadUse use = uses->items[i];
        for (size_t at = LOWER_BOUND(lsda->sites, lsda->site_count, end, use.address + 1);
             at < lsda->site_count && lsda->sites[at].start <= use.address + LANDING_MARK_SIZE;
             at++) {
            if (lsda->sites[at].landing_pad && !is_seen[at])
                VEC_PUSH(&worker->arena, uses,
                         (PadUse){lsda->sites[at].landing_pad, use.body, AFTER_ALL});
            is_seen[at] = true;
        }
    }
}

static void find_uses(void *context, size_t index, Worker *worker)
{
    const PadSearch *search = context;
    const DraftWithLsda *draft = &search->drafts.items[search->starts.items[index]];
    const DraftWithLsda *end = search->drafts.items + search->starts.items[index + 1];
    const Program *program = search->program;
    Lsda lsda;
    if (!lsda_read(&program->frames, program->functions[draft->function].fde, &worker->scratch,
                   &lsda))
        return;
    for (; draft < end; draft++)
        find_uses_in_draft(search, draft, &lsda, &search->uses[index], &worker->arena);
    find_uses_in_stubs(&lsda, &search->uses[index], worker);
}

/* Sorted by the pad's address. */
static PadUseVec find_all_uses(const Program *program, const Assembly *assembly, Job *job)
{
    PadSearch search = {.program = program, .assembly = assembly};
    for (uint32_t i = 0; i < assembly->cluster_count; i++) {
        for (uint32_t j = 0; j < assembly->clusters[i].fragments.count; j++) {
            uint32_t function = assembly->clusters[i].fragments.items[j].function;
            const Fde *fde = program->functions[function].fde;
            if (fde && fde->lsda && !fde->cie->reads_any_encoding)
                VEC_PUSH(job->arena, &search.drafts, (DraftWithLsda){function, i, j});
        }
    }
    const DraftWithLsda *drafts = search.drafts.items;
    SORT_BY(job->arena, search.drafts.items, search.drafts.count, function);
    for (uint32_t i = 0; i <= search.drafts.count; i++)
        if (!i || i == search.drafts.count || drafts[i].function != drafts[i - 1].function)
            VEC_PUSH(job->arena, &search.starts, i);
    search.uses = ARENA_NEW(job->arena, PadUseVec, search.starts.count);
    parallel_for(job, search.starts.count - 1, find_uses, &search);

    PadUseVec all = {0};
    for (size_t i = 0; i + 1 < search.starts.count; i++)
        VEC_APPEND(job->arena, &all, search.uses[i].items, search.uses[i].count);
    SORT_BY(job->arena, all.items, all.count, address);
    return all;
}

/* One for each pad, with the latest place from which a table counts to it. */
static void keep_latest_uses(PadUseVec *uses)
{
    size_t kept = 0;
    VEC_EACH (use, uses) {
        if (!kept || uses->items[kept - 1].address != use->address)
            uses->items[kept++] = *use;
        else if (use->position > uses->items[kept - 1].position)
            uses->items[kept - 1] = *use;
    }
    uses->count = kept;
}

/* By index in `uses`: whether the pad's copy comes after all the fragments that use it. */
static bool *find_later_copies(const Assembly *assembly, const PadUseVec *uses, Arena *arena)
{
    bool *is_later = ARENA_NEW(arena, bool, uses->count);
    IntMap indices = {0};
    for (uint32_t i = 0; i < uses->count; i++)
        *int_map_slot(arena, &indices, uses->items[i].address) = i;
    for (size_t i = 0; uses->count && i < assembly->cluster_count; i++) {
        const Cluster *cluster = &assembly->clusters[i];
        for (uint32_t j = 0; j < cluster->statements.count; j++) {
            const Statement *statement = &cluster->statements.items[j];
            uint32_t index = statement->flags & STATEMENT_IS_PRIMARY
                                 ? int_map_get(&indices, statement->origin)
                                 : NO_INDEX;
            if (index != NO_INDEX)
                is_later[index] = position_of(i, j) > uses->items[index].position;
        }
    }
    return is_later;
}

/* A mark starts each stub, so that landing_stubs_find knows it. */
static void add_stub(const Program *program, const PadUse *use, uint32_t function, Cluster *cluster,
                     Arena *arena)
{
    const Insn *first = body_insn_at(use->body, use->address);
    Statement jump = {.origin = use->address, .destination = use->address, .kind = STATEMENT_JUMP};
    /* The stubs' own table could not name their first byte. */
    if (!cluster->statements.count && use->position == AFTER_ALL)
        cluster_add(cluster, use->body, function, jump, arena);
    cluster_add(cluster, use->body, function,
                (Statement){.origin = use->address, .kind = STATEMENT_MARK}, arena);
    if (first && first->traits & INSN_LANDING
        && range_contains(function_range(&program->functions[function]), insn_end(first))) {
        cluster_add_copies(cluster, program, use->body, function, first, 1, 0, arena);
        jump.origin = insn_end(first);
        /* A far body is entered only where it has a forwarding address. */
        jump.destination = use->body->is_far ? use->address : jump.origin;
    }
    cluster_add(cluster, use->body, function, jump, arena);
}

Assembly *landing_stubs_add(const Program *program, Assembly *assembly, Job *job)
{
    PadUseVec uses = find_all_uses(program, assembly, job);
    keep_latest_uses(&uses);
    const bool *is_later = find_later_copies(assembly, &uses, job->arena);
    VEC(Cluster) clusters = {0};
    uint32_t last_function = NO_INDEX;
    for (size_t i = 0; i < uses.count; i++) {
        uint32_t function = program_function_at(program, uses.items[i].address);
        if (is_later[i] || function == NO_INDEX)
            continue;
        if (!clusters.count)
            VEC_APPEND(job->arena, &clusters, assembly->clusters, assembly->cluster_count);
        if (function != last_function)
            VEC_PUSH(job->arena, &clusters, (Cluster){.alignment = 1, .least_alignment = 1});
        last_function = function;
        add_stub(program, &uses.items[i], function, VEC_LAST(&clusters), &job->workers->stage);
    }
    VEC_RELEASE(job->arena, &uses);
    if (!clusters.count)
        return assembly;
    Assembly *longer = arena_copy(job->arena, assembly, 1, sizeof *assembly);
    longer->clusters = clusters.items;
    longer->cluster_count = clusters.count;
    return longer;
}

ForwardingVec landing_stubs_find(const Assembly *assembly, size_t first_cluster, Arena *arena)
{
    ForwardingVec stubs = {0};
    for (size_t i = first_cluster; i < assembly->cluster_count; i++) {
        const Cluster *cluster = &assembly->clusters[i];
        VEC_EACH (statement, &cluster->statements)
            if (statement->kind == STATEMENT_MARK)
                VEC_PUSH(arena, &stubs,
                         (Forwarding){statement->origin, {cluster->address + statement->offset}});
    }
    return stubs;
}
