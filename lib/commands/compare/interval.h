/* The median of the ratios of some rounds, with a 95% interval and a verdict. */
#ifndef RIVET_COMMANDS_COMPARE_INTERVAL_H
#define RIVET_COMMANDS_COMPARE_INTERVAL_H

#include "support/vec.h"

/* In ascending order. */
typedef VEC(double) SortedFigures;

void figures_insert(SortedFigures *figures, double figure, Arena *arena);

/* There is at least one. */
double figures_median(const SortedFigures *figures);

typedef enum {
    LOOKS_EVERY_ROUND, /* the rounds may stop at any time, for any reason */
    LOOKS_ONCE,        /* their number was fixed beforehand, which gives a narrower interval */
} Looks;

/* The interval reaches from 0 to infinity while there are too few rounds. */
typedef struct {
    double low, high;
} RatioInterval;

RatioInterval interval_of_median(const SortedFigures *ratios, Looks looks);

typedef enum { GAIN_UNDECIDED, GAIN_NONE, GAIN_FASTER, GAIN_SLOWER } GainVerdict;

GainVerdict interval_verdict(RatioInterval interval);

#endif
