/* The one list of the architectures that rivet handles. Every table with a row for each is made
 * from it, so an architecture that is added here does not build until it is complete. */
#ifndef RIVET_SUPPORT_ARCHITECTURES_H
#define RIVET_SUPPORT_ARCHITECTURES_H

/* Each has three spellings: that of its files and folders, that of <elf.h> after "EM_", which is
 * also the name of its Isa, and LLVM's. */
#define EACH_ARCHITECTURE(X) X(x86_64, X86_64, X86) X(aarch64, AARCH64, AArch64)

/* The same, for messages. */
#define ARCHITECTURE_NAMES "x86-64 and AArch64"

/* The e_machine of the programs that this build of rivet can run without an emulator. */
#if defined __x86_64__
#define HOST_MACHINE EM_X86_64
#elif defined __aarch64__
#define HOST_MACHINE EM_AARCH64
#else
#error "rivet cannot be built for this architecture"
#endif

#endif
