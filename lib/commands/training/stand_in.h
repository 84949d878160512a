/* The instrumented copy of one file, and what goes with it, in the training's temporary folder. */
#ifndef RIVET_COMMANDS_TRAINING_STAND_IN_H
#define RIVET_COMMANDS_TRAINING_STAND_IN_H

#include "commands/loaded_files.h"
#include "elf/address_map.h"
#include "isa/isa.h"
#include "launch/supervisor/supervision.h"
#include "profile/profile.h"
#include "support/bitmap.h"

/* Only rivet's user can enter it. Processes get what is in it as descriptors. */
typedef struct {
    const char *path;
    /* Each stand-in has a link here, under its original's absolute path. */
    const char *tree;
    int tree_descriptor;
    size_t count;
} StandInFolder;

bool stand_in_folder_make(const char *temporary, StandInFolder *folder, Job *job);

typedef VEC(Range) AddressRangeVec;

/* A function that the stand-in counts, and what it takes to make its old code run again. */
typedef struct {
    AddressRangeVec old; /* its parts, and the entries of its switches that may have been patched */
    /* Where direct calls enter its copy, or else 0, and a jump from there to its entry. */
    uint64_t call_slot;
    uint8_t jump_size, jump[MAX_ENCODING_SIZE];
} CountedCopy;

typedef struct {
    const char *path, *counter_file;
    Replacement replacement;
    VEC(CountedCopy) copies; /* by rising address */
    AddressRangeVec watched; /* offsets of the code that was made writable, or mapped again */

    /* For stand_in_time.h. */
    VEC(Fragment) fragments;
    Bitmap added_code;
    VEC(Sample) copy_ticks, old_ticks; /* by address in the original */
} StandIn;

/* Instruments `file->input` to stand in for `file->path`, and adds to its warnings. Returns an
 * error, or NULL. */
const char *stand_in_make(const RivetAutoOptions *options, StandInFolder *folder, TrainedFile *file,
                          StandIn *stand_in, Job *job);

/* Whether such an error is the fault of the folder, and not of the file. */
bool stand_in_folder_is_at_fault(const StandInFolder *folder, const char *error);

#endif
