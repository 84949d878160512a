/* Minimum-cost circulation. */
#ifndef RIVET_COUNTS_INFER_FLOW_H
#define RIVET_COUNTS_INFER_FLOW_H

#include "support/vec.h"

#define FLOW_UNLIMITED (INT64_C(1) << 60)

typedef struct {
    uint32_t from, to;
    int64_t capacity; /* limited, if the cost is negative */
    int64_t cost;     /* of each unit */
    int64_t flow;     /* the result */
} FlowArc;

typedef VEC(FlowArc) FlowArcVec;

/* Takes time in proportion to the size of the graph. If that is too little, it returns false and
 * leaves some nodes with more flow in than out. */
bool flow_circulate(FlowArcVec *arcs, uint32_t node_count, Arena *scratch);

#endif
