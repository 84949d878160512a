// A program for the report's tests. They write its profile themselves, and never run it.
#define APART __attribute__((noinline))

namespace shop
{
volatile int stock;

APART int price(int item)
{
    return item * stock;
}

APART int price(const char *item)
{
    return *item + stock;
}
} // namespace shop

// The tests give this one a name like markup.
extern "C" APART int renamed(int item)
{
    return item - shop::stock;
}

extern "C" int checkout(int items), stubborn();

// Eight instructions in four blocks, and a function that must stay because its rule reads the pc.
asm(R"(
        .text
        .globl checkout, stubborn
        .type checkout, @function
checkout:
        .cfi_startproc
        test %edi, %edi
        jne 1f
        mov $-1, %eax
        ret
1:      dec %edi
        jne 1b
        xor %eax, %eax
        ret
        .cfi_endproc
        .size checkout, . - checkout

        .type stubborn, @function
stubborn:
        .cfi_startproc
        .cfi_escape 0x0f, 2, 0x80, 0
        mov $1, %eax
        ret
        .cfi_endproc
        .size stubborn, . - stubborn
)");

int main(int count, char **words)
{
    return checkout(count) + stubborn() + renamed(count) + shop::price(count) + shop::price(*words);
}
