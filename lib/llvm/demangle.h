/* A C face on LLVM's demanglers. */
#ifndef RIVET_LLVM_DEMANGLE_H
#define RIVET_LLVM_DEMANGLE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Takes a C++ name, or a Rust one that starts with "_R", and writes as much as fits. False for
 * other names, and for those whose text could be many megabytes long. */
bool demangle(const char *name, char *text, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
