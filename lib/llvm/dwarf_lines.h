/* A C face on LLVM's reader of line tables. */

#ifndef RIVET_LLVM_DWARF_LINES_H
#define RIVET_LLVM_DWARF_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Code that comes from one place in the source. */
typedef struct {
    uint64_t start, end;
    uint64_t file; /* a digest of its path */
    uint32_t line, column;
} DwarfLine;

typedef void DwarfLineTaker(void *context, const DwarfLine *line);

/* Gives `take` the lines of every unit in an ELF file. False if some cannot be read. */
bool dwarf_read_lines(const uint8_t *data, size_t size, DwarfLineTaker *take, void *context);

#ifdef __cplusplus
}
#endif

#endif
