/* The input's exception tables, moved whole to make room for .eh_frame. */
#ifndef RIVET_UNWIND_MOVED_LSDAS_H
#define RIVET_UNWIND_MOVED_LSDAS_H

#include "unwind/fragment.h"

#define OLD_EXCEPTION_SECTION ".gcc_except_table"

/* Finds the pointers in `section` that must be written again if it moves. False unless every table
 * in it is understood, by rivet and by a known personality routine. */
bool lsdas_can_move(const Frames *frames, const Section *section, PointerFieldVec *fields,
                    Arena *arena, Arena *scratch);

#endif
