/* Writing a profile file in any format. */
#ifndef RIVET_COMMANDS_PROFILES_OUTPUT_H
#define RIVET_COMMANDS_PROFILES_OUTPUT_H

#include "profile/application.h"
#include "rivet/convert.h"

/* Fails if `path` is one of the inputs, unless that is in the format which will be written, as when
 * a running total is added to. `path` may be NULL. */
bool profile_spares_inputs(const char *path, RivetProfileFormat format, RivetStrings inputs,
                           Job *job);

/* The profile must have been through named_tidy. "-" is standard output. `binary` is a name for
 * those formats that hold one. Adds a line to the job's summary, and an object called `key` to its
 * JSON. */
bool profile_write(const NamedProfile *profile, RivetProfileFormat format, const char *binary,
                   const char *path, const char *key, Job *job);

/* The same, with the key "output". */
bool profile_write_application(ApplicationProfile *application, const char *path, Job *job);

#endif
