/* The functions of integers.c for AVX-512 with VNNI and BF16. It sums in 32 bits, and its x and y
   are bfloat16. */

#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum { BLOCK = 128, FOURS = BLOCK / 4, ROWS = 6, COLUMNS = 64 };

typedef struct {
    int8_t values[FOURS][COLUMNS][4];
    int32_t start[COLUMNS]; /* Takes back the 128 that is added to each activation. */
    float scales[COLUMNS];
} Weights;

typedef struct {
    uint8_t values[ROWS][BLOCK];
    float scales[ROWS];
} Rows;

static float step_of(const float *x) {
    float largest = 1e-16f;
    for (int k = 0; k < BLOCK; k++) largest = fmaxf(largest, fabsf(x[k]));
    return largest / 127;
}

void pack(const float *weights, long outputs, long inputs, Weights *packed) {
#pragma omp parallel for
    for (long n = 0; n < outputs; n++)
        for (long block = 0; block < inputs / BLOCK; block++) {
            const float *from = weights + n * inputs + block * BLOCK;
            Weights *to = packed + n / COLUMNS * (inputs / BLOCK) + block;
            int lane = n % COLUMNS, sum = 0;
            float step = to->scales[lane] = step_of(from);
            for (int k = 0; k < BLOCK; k++)
                sum += to->values[k / 4][lane][k % 4] = rintf(from[k] / step);
            to->start[lane] = -128 * sum;
        }
}

static __m512 widened(const uint16_t *x) {
    return (__m512)_mm512_slli_epi32(_mm512_cvtepu16_epi32(*(const __m256i_u *)x), 16);
}

static void round_block(const uint16_t *from, Rows *restrict to, int row) {
    float x[BLOCK];
    for (int k = 0; k < BLOCK; k += 16) _mm512_storeu_ps(x + k, widened(from + k));
    float inverse = 1 / (to->scales[row] = step_of(x));
    for (int k = 0; k < BLOCK; k++) to->values[row][k] = (int)rintf(x[k] * inverse) + 128;
}

#define UNROLLED(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < count; i++)

static void tile(const Rows *x, const Weights *w, long blocks, uint16_t *y, long outputs, long rows) {
    __m512 totals[ROWS][4] = {0};
    for (; blocks--; x++, w++) {
        __m512i sums[ROWS][4];
        UNROLLED(r, ROWS) UNROLLED(c, 4) sums[r][c] = ((const __m512i *)w->start)[c];
        _Pragma("GCC unroll 32") for (int k = 0; k < FOURS; k++) {
            __m512i weights[4];
            UNROLLED(c, 4) weights[c] = ((const __m512i *)w->values[k])[c];
            UNROLLED(r, ROWS) {
                __m512i four = _mm512_broadcastd_epi32(_mm_loadu_si32(x->values[r] + 4 * k));
                /* With the intrinsic, GCC 12 copies each sum before and after. */
                UNROLLED(c, 4) __asm__ volatile("vpdpbusd %2, %1, %0"
                                                : "+v"(sums[r][c]) : "v"(four), "v"(weights[c]));
            }
        }
        UNROLLED(r, ROWS) UNROLLED(c, 4)
            totals[r][c] += _mm512_cvtepi32_ps(sums[r][c]) * ((const __m512 *)w->scales)[c] * x->scales[r];
    }
    for (int r = 0; r < ROWS && r < rows; r++)
        UNROLLED(c, 4) {
            uint16_t *to = y + r * outputs + 16 * c;
            *(__m256i_u *)to = (__m256i)_mm512_cvtneps_pbh(totals[r][c] + widened(to));
        }
}

typedef uint16_t Value;
#include "product.h"
