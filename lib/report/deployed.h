/* How much of a deployed output's work is still done in old code: the sign to train again. */

#ifndef RIVET_REPORT_DEPLOYED_H
#define RIVET_REPORT_DEPLOYED_H

#include "profile/profile.h"
#include "program/program.h"

/* `program` is an output, and `profile` is by its own addresses. */
bool report_deployed(const Program *program, const Profile *profile, unsigned top, Job *job);

#endif
