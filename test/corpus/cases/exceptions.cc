// Exceptions that cross hot and cold code, run destructors, and are rethrown.
#include "case.h"

#include <exception>

namespace
{

uint64_t trace;
int live;

struct Guard {
    int id;
    explicit Guard(int id) : id(id)
    {
        live++;
    }
    ~Guard()
    {
        live--, trace = mix(trace, id);
    }
};

struct Error {
    int code;
};
struct Fatal : Error {
};

KEEP int produce(int i, bool cold)
{
    Guard guard(1);
    if (i % 64 == 0)
        throw Error{i};
    if (cold && i % 64 == 1)
        throw Fatal{{i}};
    if (cold && i % 64 == 2)
        throw i;
    return i;
}

KEEP int relay(int i, bool cold)
{
    Guard outer(2);
    try {
        Guard inner(3);
        return produce(i, cold) + produce(i | 4, cold);
    } catch (const Fatal &fatal) {
        Guard handler(4);
        throw Error{-fatal.code};
    } catch (const Error &) {
        Guard handler(5);
        throw;
    }
}

KEEP int consume(int i, bool cold)
{
    std::exception_ptr saved;
    try {
        return relay(i, cold);
    } catch (const Error &error) {
        return error.code;
    } catch (...) {
        saved = std::current_exception();
    }
    try {
        std::rethrow_exception(saved);
    } catch (int value) {
        return value * 3;
    }
}

} // namespace

void case_run(bool cold)
{
    for (int i = 0; i < ROUNDS / 4; i++) {
        int result = consume(i, cold);
        CHECK(live == 0);
        trace = mix(trace, result);
    }
    report("trace", trace);
}
