#include "unwind/pointer.h"

size_t pointer_size(uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK & ~POINTER_SIGNED) {
    case POINTER_UDATA2: return 2;
    case POINTER_UDATA4: return 4;
    case POINTER_NATIVE:
    case POINTER_UDATA8: return 8;
    default: return 0;
    }
}

uint64_t read_encoded_number(Reader *reader, uint8_t encoding)
{
    uint8_t format = encoding & POINTER_FORMAT_MASK;
    if (format == POINTER_SDATA4)
        return (uint64_t)sign_extend(read_le(reader, 4), 32);
    if ((format & ~POINTER_SIGNED) == POINTER_ULEB)
        return read_leb(reader, format & POINTER_SIGNED);
    size_t size = pointer_size(format);
    if (!size) {
        reader_fail(reader);
        return 0;
    }
    uint64_t value = read_le(reader, size);
    return format & POINTER_SIGNED ? (uint64_t)sign_extend(value, 8 * size) : value;
}

/* The address of the field, once any padding before it is skipped. */
static uint64_t find_field(Reader *reader, uint8_t encoding, const PointerBases *bases)
{
    if ((encoding & POINTER_BASE_MASK) == POINTER_ALIGNED)
        read_bytes(reader, -(bases->address + reader->position) % 8);
    return bases->address + reader->position;
}

/* Unwinders add no base to zero, so that any encoding can hold a null pointer. */
static uint64_t read_direct(Reader *reader, uint8_t encoding, const PointerBases *bases)
{
    uint64_t place = find_field(reader, encoding, bases);
    uint64_t value = read_encoded_number(reader, encoding);
    switch (encoding & POINTER_BASE_MASK) {
    case POINTER_FROM_PLACE: return value ? place + value : 0;
    case POINTER_FROM_FUNCTION: return value ? bases->function + value : 0;
    /* The text and data bases are zero on 64-bit Linux. */
    case POINTER_FROM_TEXT:
    case POINTER_FROM_DATA:
    case POINTER_ALIGNED:
    case POINTER_NATIVE: return value;
    default: reader_fail(reader); return 0;
    }
}

uint64_t read_encoded_address(Reader *reader, uint8_t encoding, const PointerBases *bases)
{
    uint64_t address = read_direct(reader, encoding, bases);
    if (!address || !(encoding & POINTER_INDIRECT))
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
    Target target = {read_direct(reader, encoding, bases), encoding & POINTER_INDIRECT};
    uint8_t base = encoding & POINTER_BASE_MASK;
    if (base == POINTER_FROM_PLACE || base == POINTER_FROM_FUNCTION)
        return target;
    /* The loader may fill in a whole pointer, so the old field becomes the slot of the copy. */
    if (pointer_size(encoding) == 8 && !target.is_indirect)
        return (Target){place, true};
    if (bases->image->header->e_type == ET_DYN && (target.address || pointer_size(encoding) == 8))
        reader_fail(reader);
    return target;
}
