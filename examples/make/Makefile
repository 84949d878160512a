CFLAGS = -O2
LDFLAGS = -Wl,--emit-relocs

collatz: collatz.original
	rivet auto $< -o $@ -- {} 10000

collatz.original: ../program/main.c ../program/collatz.c
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@
