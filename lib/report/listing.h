/* One function's blocks as text, for the views that show them. */
#ifndef RIVET_REPORT_LISTING_H
#define RIVET_REPORT_LISTING_H

#include "report/report.h"

typedef struct {
    const Report *report;
    const HotFunction *function;
    const char **texts; /* by instruction: its assembly, and the name of what it calls */
    uint32_t *ranks;    /* by block: its position among the function's new blocks from 1, or 0 */
} Listing;

void listing_write_text(const Listing *listing, Buffer *out);
void listing_write_graph(const Listing *listing, Buffer *out);
void listing_write_json(const Listing *listing, Json *json);

#endif
