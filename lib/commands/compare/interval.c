/* A sign test that may be looked at after every round.
 *
 * A round runs both programs, and a coin decides which goes first. If they are alike, each is then
 * equally likely to win the round, however the machine's speed drifts, whatever the first run does
 * to the second, and whatever the distribution of the times. So the wins are tosses of a fair coin.
 *
 * The usual test of a coin errs once in 20 if it is made once, but sooner or later always errs if
 * it is made after every toss. Here the evidence is the probability of the tosses for a coin of
 * unknown bias, with Jeffreys's prior, over their probability for a fair coin. For a fair coin that
 * quotient is a martingale that starts at 1, and by Ville's inequality it ever reaches 20 with a
 * probability of at most 1 in 20.
 *
 * The same test applies to any value of the median in place of 1, by counting the ratios on each
 * side of it. The values that it does not reject lie between two of the sorted ratios. */
#include "commands/compare/interval.h"

#include <math.h>

static const double ERROR_RATE = 0.05;

/* Two copies of one file can differ by this much for a whole session, by where their pages are. */
static const double LEAST_DIFFERENCE = 1.005;

/* An interval this close to 1 on both sides ends the search for a difference. It is wider than the
 * above, so that every true ratio is decided one way or the other in the end. */
static const double NEGLIGIBLE_DIFFERENCE = 1.01;

void figures_insert(SortedFigures *figures, double figure, Arena *arena)
{
    VEC_PUSH(arena, figures, figure);
    double *place = VEC_LAST(figures);
    for (; place > figures->items && place[-1] > figure; place--)
        *place = place[-1];
    *place = figure;
}

double figures_median(const SortedFigures *figures)
{
    return sqrt(figures->items[(figures->count - 1) / 2] * figures->items[figures->count / 2]);
}

static double log_gamma(double value)
{
    int sign;
    return lgamma_r(value, &sign);
}

static bool is_rejected_at_any_time(double fewer, double count)
{
    double log_biased =
        log_gamma(fewer + 0.5) + log_gamma(count - fewer + 0.5) - log_gamma(count + 1) - log(M_PI);
    return log_biased + count * M_LN2 >= -log(ERROR_RATE);
}

/* The least number of ratios that may lie on one side of the median. */
static size_t fewest_at_any_time(size_t count)
{
    size_t low = 0;
    for (size_t high = count / 2; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (is_rejected_at_any_time((double)middle, (double)count))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The same, by the two tails of the binomial distribution. */
static size_t fewest_at_one_time(size_t count)
{
    double tails = 0, all = (double)count;
    for (size_t fewer = 0;; fewer++) {
        double wins = (double)fewer;
        tails += 2
                 * exp(log_gamma(all + 1) - log_gamma(wins + 1) - log_gamma(all - wins + 1)
                       - all * M_LN2);
        if (tails > ERROR_RATE)
            return fewer;
    }
}

RatioInterval interval_of_median(const SortedFigures *ratios, Looks looks)
{
    size_t count = ratios->count;
    size_t fewest = looks == LOOKS_ONCE ? fewest_at_one_time(count) : fewest_at_any_time(count);
    return fewest ? (RatioInterval){ratios->items[fewest - 1], ratios->items[count - fewest]}
                  : (RatioInterval){0, INFINITY};
}

GainVerdict interval_verdict(RatioInterval interval)
{
    if (interval.low > LEAST_DIFFERENCE)
        return GAIN_FASTER;
    if (interval.high < 1 / LEAST_DIFFERENCE)
        return GAIN_SLOWER;
    if (interval.low > 1 / NEGLIGIBLE_DIFFERENCE && interval.high < NEGLIGIBLE_DIFFERENCE)
        return GAIN_NONE;
    return GAIN_UNDECIDED;
}
