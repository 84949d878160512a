/* Lets functions that have the same code share one copy. */
#ifndef RIVET_PLAN_FOLD_H
#define RIVET_PLAN_FOLD_H

#include "counts/counts.h"
#include "elf/address_map.h"

/* Moves the counts of each function that has a twin to that twin. The result is sorted. */
FoldVec fold_twins(const Program *program, const Bodies *bodies, Counts *counts, Job *job);

#endif
