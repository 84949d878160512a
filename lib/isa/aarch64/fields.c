/* The distances in instructions. */
#include "isa/aarch64/aarch64.h"

A64Shape a64_shape(uint32_t word)
{
    if ((word & 0x7c000000) == A64_B)
        return word >> 31 ? SHAPE_CALL : SHAPE_JUMP;
    if ((word & 0xff000000) == 0x54000000)
        return SHAPE_CONDITION;
    if ((word & 0x7c000000) == 0x34000000)
        return bits_of(word, 25, 1) ? SHAPE_TEST : SHAPE_COMPARE;
    if ((word & 0x1f000000) == 0x10000000)
        return word >> 31 ? SHAPE_ADRP : SHAPE_ADR;
    return (word & 0x3b000000) == 0x18000000 ? SHAPE_LITERAL : SHAPE_OTHER;
}

/* Of the distance in words. ADR and ADRP have two more bits elsewhere. */
typedef struct {
    unsigned low, count;
} BitField;

static BitField field_of(A64Shape shape)
{
    return shape == SHAPE_JUMP || shape == SHAPE_CALL
               ? (BitField){0, 26}
               : (BitField){5, shape == SHAPE_TEST ? 14 : 19};
}

uint64_t a64_target(uint32_t word, uint64_t address)
{
    A64Shape shape = a64_shape(word);
    BitField field = field_of(shape);
    uint64_t distance = (uint64_t)sign_extend(bits_of(word, field.low, field.count), field.count)
                        << 2;
    if (shape == SHAPE_ADR || shape == SHAPE_ADRP)
        distance |= bits_of(word, 29, 2);
    return shape == SHAPE_ADRP ? page_of(address) + (distance << 12) : address + distance;
}

bool a64_set_target(uint32_t *word, uint64_t address, uint64_t target)
{
    A64Shape shape = a64_shape(*word);
    BitField field = field_of(shape);
    int64_t distance = shape == SHAPE_ADRP ? (int64_t)(page_of(target) - page_of(address)) >> 12
                                           : (int64_t)(target - address);
    uint32_t mask = ((UINT32_C(1) << field.count) - 1) << field.low;
    *word = (*word & ~mask) | ((uint32_t)(distance >> 2) << field.low & mask);
    if (shape == SHAPE_ADR || shape == SHAPE_ADRP)
        *word = (*word & ~(UINT32_C(3) << 29)) | (uint32_t)(distance & 3) << 29;
    else if (distance & 3)
        return false;
    return shape != SHAPE_OTHER && fits_signed(distance, field.count + 2);
}

bool a64_retarget(Form form, uint64_t site, uint64_t from, uint64_t to, uint32_t *field)
{
    (void)from;
    A64Shape shape = a64_shape(*field);
    if (form == FORM_PAGE_OFFSET && a64_is_add_immediate(*field)) {
        *field = (*field & ~(UINT32_C(0xfff) << 10)) | (uint32_t)(to & 0xfff) << 10;
        return true;
    }
    if (form == FORM_ABSOLUTE_32) {
        *field = (uint32_t)to;
        return to <= INT32_MAX;
    }
    return (form == FORM_PAGE ? shape == SHAPE_ADRP : form == FORM_BRANCH && shape_is_branch(shape))
           && a64_set_target(field, site, to);
}
