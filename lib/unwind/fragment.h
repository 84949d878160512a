/* The unwind rules and the exception table of each fragment, before they have addresses. */
#ifndef RIVET_UNWIND_FRAGMENT_H
#define RIVET_UNWIND_FRAGMENT_H

#include "unwind/lsda.h"
#include "unwind/rows.h"
#include "unwind/write.h"

/* A 32-bit pointer that is still to be filled. */
typedef struct {
    uint64_t target;
    uint32_t offset;
    bool is_absolute;
} PointerField;

typedef VEC(PointerField) PointerFieldVec;

typedef struct {
    Bytes bytes; /* to be placed at a multiple of 4 */
    const PointerField *fields;
    size_t field_count;
} NewLsda;

typedef struct {
    const Fde *old; /* NULL if the fragment gets no FDE */
    Bytes instructions;
    NewLsda lsda; /* empty if the old FDE has none */
    bool failed;  /* its old tables cannot be moved; then `old` is NULL */
} FragmentTables;

/* One for each fragment of the map. */
FragmentTables *fragment_tables_make(const Frames *frames, const NewCode *code, Job *job);

/* Instructions that give each byte of the fragment the row of the old byte that it stands for. */
void fragment_write_rows(const RowTable *table, const NewCode *code, const Fragment *fragment,
                         bool has_landing_pads, Buffer *out);

/* The result is in `scratch`. */
NewLsda fragment_write_lsda(const Lsda *old, const NewCode *code, const Fragment *fragment,
                            Arena *scratch);

#endif
