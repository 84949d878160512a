/* Command lines spelt as LLVM's parser allows. Wrong usage ends the program with status 1, as it
 * does there. */
#ifndef RIVET_TOOLS_LLVM_OPTIONS_H
#define RIVET_TOOLS_LLVM_OPTIONS_H

#include "common/terminal.h"

/* What an option takes, and the type of the member that it sets. */
typedef enum {
    TAKES_BOOL,     /* bool: bare, or =true, =0 and so on */
    TAKES_TEXT,     /* const char *; one of `choices` if there are any */
    TAKES_OPTIONAL, /* the same, but only after "="; "" if bare */
    TAKES_NUMBER,   /* uint64_t */
    TAKES_LIST,     /* RivetStrings, split at commas and added up */
} Takes;

typedef enum {
    OBEYED,  /* sets the member at `offset` */
    IMPLIED, /* asks for what rivet does anyway */
    IGNORED, /* only tunes or traces, and is named in a note, with `advice` as the nearest
                counterpart */
    REFUSED, /* would change the meaning; `advice` says what to do */
} Treatment;

typedef struct {
    const char *names; /* with spaces between; NULL ends a table */
    Takes takes;
    Treatment treatment;
    const char *const *choices; /* ends with NULL */
    const char *advice;
    size_t offset;
} LlvmOption;

#define ONE_OF(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    const char *name;
    const char *usage;
    const LlvmOption *options;
} LlvmTool;

/* Sets the members of `values`, and returns the operands, leaving out empty ones. `arguments` come
 * after the program's name and end with NULL. Handles -help and -version. */
RivetStrings parse_llvm_options(const LlvmTool *tool, char **arguments, void *values);

#endif
