/* What rivet tells the code that moves a binary's new code, and relocated data, to huge pages. */
#ifndef RIVET_RUNTIME_HUGE_PAGES_CONFIG_H
#define RIVET_RUNTIME_HUGE_PAGES_CONFIG_H

#include <stdint.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

/* Distances from this struct, with which the new code starts. */
typedef struct {
    int64_t next;                 /* where the loader would have gone */
    int64_t end;                  /* of the new code */
    int64_t load_base;            /* address 0 of the file */
    int64_t data_start, data_end; /* whole pages that the loader is about to relocate */
} HugePagesConfig;

#endif
