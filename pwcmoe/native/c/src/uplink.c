/* A ClassifyRequest, with the chosen words in a canonical prefix code (RFC 1951, section 3.2.2). */
#include "edge.h"

enum { FINGERPRINT_TAG = 0x0D, INDICES_TAG = 0x12 };

/* Gives the length of a word's code, in bits. */
size_t pwc_code(const pwc_codebook *codebook, size_t index, uint32_t *code) {
  uint32_t rank = pwc_u16(codebook->ranks, index), first = 0;
  size_t bits = 0;
  for (; rank >= pwc_u16(codebook->counts, bits); bits++) {
    rank -= pwc_u16(codebook->counts, bits);
    first = (first + pwc_u16(codebook->counts, bits)) << 1;
  }
  *code = first + rank;
  return bits;
}

static size_t put_bits(uint8_t *bytes, size_t at, uint32_t code, size_t bits) {
  for (; bits-- > 0; at++) {
    unsigned earlier = at % 8 ? bytes[at / 8] : 0U;
    bytes[at / 8] = (uint8_t)(earlier | (code >> bits & 1) << (7 - at % 8));
  }
  return at;
}

pwcmoe_request pwc_encode(const pwc_model *model, pwc_view view, const pwc_plan *plan) {
  uint8_t *uplink = plan->request + PWC_REQUEST_HEAD, *head = uplink;
  size_t at = 0;
  for (size_t i = 0; i < view.count; i++) {
    if (!(plan->weights.marks[i] & PWC_CHOSEN)) continue;
    uint32_t code;
    size_t bits = pwc_code(&model->codebook, view.indices[i], &code);
    at = put_bits(uplink, at, code, bits);
  }
  put_bits(uplink, at, 1, 1);
  size_t size = at / 8 + 1;

  /* The fields before the uplink are written backwards. */
  if (size >= 128) *--head = (uint8_t)(size >> 7);
  *--head = (uint8_t)(size >= 128 ? size | 128 : size);
  *--head = INDICES_TAG;
  for (int shift = 24; shift >= 0; shift -= 8) *--head = (uint8_t)(model->fingerprint >> shift);
  *--head = FINGERPRINT_TAG;
  return (pwcmoe_request){head, (size_t)(uplink - head) + size, uplink, size};
}
