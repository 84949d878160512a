/* Encodings, by LLVM's support library. Being C++, the definitions are in llvm/unicode.cpp. */
#ifndef RIVET_SUPPORT_UNICODE_H
#define RIVET_SUPPORT_UNICODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The length of the well-formed UTF-8 sequence that starts these bytes, or 0. */
size_t utf8_sequence_length(const uint8_t *bytes, size_t size);

bool utf16_has_mark(const uint8_t *bytes, size_t size);

/* `text` has room for three bytes for each two. False if the bytes are not UTF-16. */
bool utf16_to_utf8(const uint8_t *bytes, size_t size, uint8_t *text, size_t *text_size);

#ifdef __cplusplus
}
#endif

#endif
