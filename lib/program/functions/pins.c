#include "program/program.h"

static const struct {
    const char *name, *reason;
} PINS[PIN_COUNT] = {
    [PIN_NONE] = {"none", "it can move"},
    [PIN_STUB] = {"stub", "it is a stub that the linker made"},
    [PIN_OVERLAP] = {"overlap", "its symbol's size runs into the next function"},
    [PIN_UNEXPLAINED_RELOCATION] = {"unexplained_relocation",
                                    "a relocation does not match its bytes"},
    [PIN_TEXT_RELOCATION] = {"text_relocation", "the loader patches its code"},
    [PIN_SIDE_TABLE] = {"side_table", "a table that rivet cannot update names places in it"},
    [PIN_UNWIND_TABLE] = {"unwind_table", "its unwind rules cannot be moved"},
    [PIN_EXCEPTION_TABLE] = {"exception_table", "its exception table is not understood"},
    [PIN_UNDECODABLE] = {"undecodable", "some of its instructions cannot be decoded"},
    [PIN_RUNS_OFF_END] = {"runs_off_end", "it runs on past its own end, so it is written by hand"},
    [PIN_MOSTLY_UNREACHED] = {"mostly_unreached",
                              "most of it is data, or code that nothing reaches"},
    [PIN_ESCAPED_LABEL] = {"escaped_label",
                           "it uses the addresses of its labels for more than jumping"},
    [PIN_LOOKED_UP] = {"looked_up", "the program finds its stack frames by its address"},
    [PIN_OWN_ADDRESS] = {"own_address", "the program depends on where its code is"},
    [PIN_READ_AS_DATA] = {"read_as_data", "its instructions are read or written as data"},
    [PIN_MARKED_RANGE] = {"marked_range",
                          "it is in a range of code that the program measures, reads or copies"},
    [PIN_RETURN_ADDRESS] = {"return_address",
                            "it calls a function that reads or changes its return address"},
    [PIN_PATCH_SITE] = {"patch_site", "it starts with no-ops that are there to be patched"},
    [PIN_LOOPS_TO_ENTRY] = {"loops_to_entry",
                            "it jumps to its own entry, where the program may set a hook"},
    [PIN_WRITABLE] = {"writable", "its segment is writable, so the program may patch it unseen"},
    [PIN_WATCHED] = {"watched", "training saw its code made writable, or mapped a second time"},
    [PIN_V8] = {"v8", "it is in V8's embedded code, which V8 copies and looks up by address"},
    [PIN_OCAML] = {"ocaml", "it is OCaml code, whose runtime looks return addresses up"},
    [PIN_TOO_LARGE] = {"too_large", "it is larger than 128 MiB"},
    [PIN_OUT_OF_REACH] = {"out_of_reach", "a copy would be too far from code that it branches to"},
    [PIN_UNPROFITABLE] = {"unprofitable",
                          "the jumps to its copy would cost more than the copy saves"},
    [PIN_UNVERIFIED] = {"unverified", "the verifier could not confirm that its copy is faithful"},
    [PIN_BY_REQUEST] = {"by_request", "an option excludes it"},
};

const char *pin_name(Pin pin)
{
    return PINS[pin].name;
}

const char *pin_reason(Pin pin)
{
    return PINS[pin].reason;
}
