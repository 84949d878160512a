/* A temporary folder in which a stand-in for a binary is put in a command's way. */
#ifndef RIVET_COMMANDS_TRAINING_H
#define RIVET_COMMANDS_TRAINING_H

#include "elf/image.h"
#include "support/process.h"

typedef struct {
    const Image *image;
    const char *folder;   /* removed when the job ends */
    const char *original; /* absolute */
    const char *trained;  /* what the command runs: the original, or where its stand-in goes */
} Training;

bool training_begin(const Image *image, bool needs_stand_in, Training *training, Job *job);

const char *training_file(const Training *training, const char *name, Job *job);

/* Appends the command to `launch`, and changes the environment, so that it uses `trained`. */
bool training_prepare(const Training *training, RivetStrings command, Launch *launch, Job *job);

#endif
