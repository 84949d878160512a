#ifndef COLLATZ_H
#define COLLATZ_H

/* The number below `limit` that takes the most steps to reach 1. */
unsigned long longest_collatz_start(unsigned long limit);

#endif
