/* rivet copies .text, which starts with room for a configuration, and reads .eh_frame. */
SECTIONS
{
    . = SIZEOF_HEADERS;
    .text : ALIGN(64) {
        rivet_config = .;
        . += 512;
        *(.text .text.* .rodata .rodata.*)
    }
    .eh_frame : { *(.eh_frame) }
    .data : {
        data_start = .;
        *(.data .data.* .bss .bss.* .got)
        data_end = .;
    }
    /DISCARD/ : { *(.comment .note.*) }
}
ASSERT(data_start == data_end, "the runtime can have no data that is written or relocated")
