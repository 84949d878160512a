// Throws through every kind of table entry, and prints what happens. With -DLIBRARY it has no main.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>

#define APART __attribute__((noinline))

struct Noisy {
    int id;
    ~Noisy()
    {
        std::printf("~%d ", id);
    }
};

APART static int raise_kind(int kind, long a, long b, long c, long d, long e, long f, long g)
{
    Noisy noisy{1};
    switch (kind) {
    case 1: throw int(a + b + c + d + e + f + g);
    case 2: throw std::range_error("range");
    case 3: throw 2.5;
    case 4: throw Noisy{4};
    }
    return kind;
}

// The arguments on the stack make gcc say how much the unwinder must pop.
APART static int catch_some(int kind)
{
    Noisy noisy{2};
    int sum = 0;
    for (int i = 0; i < 3; i++) {
        try {
            sum += raise_kind(kind, kind, i, sum, kind, i, sum, kind);
        } catch (int value) {
            sum += value;
        } catch (const std::exception &error) {
            std::printf("%s ", error.what());
            if (i == 1)
                throw;
        }
    }
    return sum;
}

APART static int specified(int kind) throw(std::runtime_error, char)
{
    return catch_some(kind) + 1;
}

APART static void must_not_throw(int kind) noexcept
{
    raise_kind(kind, 0, 0, 0, 0, 0, 0, kind);
    std::puts("not reached");
}

int run(int one)
{
    std::set_unexpected([] { throw 'u'; });
    std::set_terminate([] { std::puts("terminated"), std::exit(0); });
    for (int kind = 0; kind < 4 + one; kind++) {
        try {
            std::printf("sum %d\n", specified(kind));
        } catch (char letter) {
            std::printf("char %c\n", letter);
        } catch (...) {
            std::puts("other");
        }
    }
    try {
        must_not_throw(one);
    } catch (...) {
        std::puts("escaped");
    }
    return 1;
}

#ifndef LIBRARY
int main(int count, char **)
{
    return run(count);
}
#endif
