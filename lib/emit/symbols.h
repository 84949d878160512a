#ifndef RIVET_EMIT_SYMBOLS_H
#define RIVET_EMIT_SYMBOLS_H

#include "emit/code.h"

/* Names every byte of the new code. A function's symbols move to the fragment with its entry, its
 * other fragments are NAME.hot.N, and its old body becomes NAME.old. In .dynsym, each piece of an
 * exported function has its plain name. */
void code_add_symbols(const Program *program, const Code *code, Output *output);

#endif
