#include "base/half.h"

#include <math.h>

enum { SIGN = 0x8000, INFINITY_BITS = 0x7c00, QUIET_NAN = 0x7e00, ONE_BINADE = 0x400 };

float f16_from_bits(uint16_t bits) {
    int magnitude = bits & ~SIGN, exponent = magnitude / ONE_BINADE, fraction = bits % ONE_BINADE;
    float x = magnitude > INFINITY_BITS    ? NAN
              : magnitude == INFINITY_BITS ? INFINITY
              : exponent                   ? ldexpf((float)(ONE_BINADE + fraction), exponent - 25)
                                           : ldexpf((float)fraction, -24);
    return bits & SIGN ? -x : x;
}

uint16_t f16_to_bits(double x) {
    int sign = signbit(x) ? SIGN : 0;
    if (isnan(x))
        return (uint16_t)(sign | QUIET_NAN);
    if (fabs(x) >= 0x1p16)
        return (uint16_t)(sign | INFINITY_BITS);

    /* A significand that rounds up to the next binade carries into the exponent by itself. */
    int exponent = fabs(x) < 0x1p-14 ? -14 : ilogb(x);
    int significand = (int)lrint(ldexp(fabs(x), 10 - exponent));
    return (uint16_t)(sign | ((exponent + 14) * ONE_BINADE + significand));
}
