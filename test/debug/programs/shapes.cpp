// Names that need their scopes: namespaces, classes, templates, and a function within a function.
#include <cstdio>

namespace geometry
{

volatile int sink;

template <typename Number> struct Box {
    Number width, height;

    Number area() const
    {
        sink = width; // AREA
        return width * height;
    }

    __attribute__((noinline)) Number grow(Number by)
    {
        for (Number step = 0; step < by; step++)
            width += area() % 3;
        return area() + by;
    }
};

__attribute__((noinline)) int measure(int side)
{
    Box<int> box{side, 4};
    auto twice = [&box](int by) __attribute__((noinline)) {
        int first = box.grow(by);
        return first + box.grow(first % 3);
    };
    try {
        if (side > 99)
            throw side;
        return twice(side) + sink;
    } catch (int thrown) {
        return thrown;
    }
}

} // namespace geometry

int main(int argc, char **)
{
    std::printf("%d\n", geometry::measure(argc + 1));
}
