#include "unwind/pointer.h"

size_t pointer_size(uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK & ~DW_EH_PE_signed) {
    case DW_EH_PE_udata2: return 2;
    case DW_EH_PE_udata4: return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8: return 8;
    default: return 0;
    }
}

uint64_t read_encoded_number(Reader *reader, uint8_t encoding)
{
    uint8_t format = encoding & POINTER_FORMAT_MASK;
    if (format == DW_EH_PE_sdata4)
        return (uint64_t)sign_extend(read_le(reader, 4), 32);
    if ((format & ~DW_EH_PE_signed) == DW_EH_PE_uleb128)
        return read_leb(reader, format & DW_EH_PE_signed);
    size_t size = pointer_size(format);
    if (!size) {
        reader_fail(reader);
        return 0;
    }
    uint64_t value = read_le(reader, size);
    return format & DW_EH_PE_signed ? (uint64_t)sign_extend(value, 8 * size) : value;
}

/* The address of the field, once any padding before it is skipped. */
static uint64_t find_field(Reader *reader, uint8_t encoding, const PointerBases *bases)
{
    if ((encoding & POINTER_BASE_MASK) == DW_EH_PE_aligned)
        read_bytes(reader, -(bases->address + reader->position) % 8);
    return bases->address + reader->position;
}

/* Unwinders add no base to zero, so that any encoding can hold a null pointer. */
static uint64_t read_direct(Reader *reader, uint8_t encoding, const PointerBases *bases)
{
    uint64_t place = find_field(reader, encoding, bases);
    uint64_t value = read_encoded_number(reader, encoding);
    switch (encoding & POINTER_BASE_MASK) {
    case DW_EH_PE_pcrel: return value ? place + value : 0;
    case DW_EH_PE_funcrel: return value ? bases->function + value : 0;
    /* The text and data bases are zero on 64-bit Linux. */
    case DW_EH_PE_textrel:
    case DW_EH_PE_datarel:
    case DW_EH_PE_aligned:
    case DW_EH_PE_absptr: return value;
    default: reader_fail(reader); return 0;
    }
}

uint64_t read_encoded_address(Reader *reader, uint8_t encoding, const PointerBases *bases)
{
    uint64_t address = read_direct(reader, encoding, bases);
    if (!address || !(encoding & DW_EH_PE_indirect))
        return address;
    Reader slot = reader_of(image_bytes_from(bases->image, address));
    address = read_le(&slot, 8);
    if (!address)
        reader_fail(reader);
    return address;
}

Target read_encoded_target(Reader *reader, uint8_t encoding, const PointerBases *bases)
{
    uint64_t place = find_field(reader, encoding, bases);
    Target target = {read_direct(reader, encoding, bases), encoding & DW_EH_PE_indirect};
    uint8_t base = encoding & POINTER_BASE_MASK;
    if (base == DW_EH_PE_pcrel || base == DW_EH_PE_funcrel)
        return target;
    /* The loader may fill in a whole pointer, so the old field becomes the slot of the copy. */
    if (pointer_size(encoding) == 8 && !target.is_indirect)
        return (Target){place, true};
    if (bases->image->header->e_type == ET_DYN && (target.address || pointer_size(encoding) == 8))
        reader_fail(reader);
    return target;
}
