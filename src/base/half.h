/* IEEE binary16, which not every C compiler has. */
#pragma once

#include <stdint.h>

float f16_from_bits(uint16_t bits);

/* Rounds to nearest, ties to even. */
uint16_t f16_to_bits(double x);
