/* A picture of where execution falls in the code, before and after. */
#ifndef RIVET_REPORT_HEAT_H
#define RIVET_REPORT_HEAT_H

#include "report/report.h"

/* "#rrggbb" for a share of the execution, from 0 to 1. */
const char *heat_colour(double share);

/* Appends an SVG element that can stand alone, and adds "heat" to `json`: what each cell holds. */
void heat_draw(const Report *report, Buffer *svg, Json *json);

#endif
