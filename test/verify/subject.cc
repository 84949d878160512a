// A program with something of everything that a rewrite changes: jump tables, pointers to
// functions in code and in data, exceptions and destructors.
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#define KEPT extern "C" __attribute__((noinline, used))

KEPT long add_constant(long x)
{
    return x + 0x1234;
}

KEPT long triple(long x)
{
    return x * 3 - 1;
}

long (*operations[])(long) = {add_constant, triple};

KEPT bool is_triple(long (*operation)(long))
{
    return operation == triple;
}

KEPT long choose(long x)
{
    switch (x % 9) {
    case 0: return add_constant(x) + 1;
    case 1: return triple(x) * 7;
    case 2: return operations[x & 1](x) - 5;
    case 3: return std::printf("%ld\n", x);
    case 4: return triple(add_constant(x)) ^ 3;
    case 5: return is_triple(operations[x & 1]) + 11;
    case 6: return std::puts("six") + x;
    case 7: return triple(x >> 2) / 3;
    default: return x;
    }
}

KEPT long parse(const std::string &text)
{
    std::vector<long> digits;
    for (char c : text) {
        if (c == '7')
            throw std::invalid_argument(text);
        if (c == '9')
            throw 9;
        digits.push_back(c - '0');
    }
    return digits.at(1);
}

KEPT long guarded(long x)
{
    try {
        return parse(std::to_string(x));
    } catch (const std::invalid_argument &) {
        return -1;
    } catch (const std::out_of_range &) {
        return -2;
    } catch (int code) {
        return code;
    }
}

int main()
{
    std::map<long, long> totals;
    for (long i = 0; i < 40; i++)
        totals[guarded(i)] += choose(i);
    for (auto [key, total] : totals)
        std::printf("%ld %ld\n", key, total);
}
