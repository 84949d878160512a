// Needs no headers, so that it builds for any target: exceptions, a switch, pointers and TLS.
extern "C" void use(int);

struct Guard {
    ~Guard()
    {
        use(0);
    }
};

__thread int calls;

static int choose(int value)
{
    switch (value + calls) {
    case 0: use(3); return 7;
    case 1: use(5); break;
    case 2: throw 'c';
    case 3: return calls++;
    case 4: use(9); return 2;
    }
    return value;
}

int (*chooser)(int) = choose;

extern "C" int _start(int value) throw(char, int)
{
    Guard guard;
    try {
        return chooser(value);
    } catch (long) {
        return 1;
    }
}
