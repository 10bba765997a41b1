/* Matrix products in 8 bits for AVX2, which has no faster way to train.

   Each block of 128 values is scaled to a length of at most 180. So the product of two blocks
   fits 16 bits, and is summed there with half the instructions that 32 bits would take. */

#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum { BLOCK = 128, PAIRS = BLOCK / 2, ROWS = 6, COLUMNS = 32, LENGTH = 180 };

/* The sums of a register's even lanes are 8 columns, and those of its odd lanes the next 8. */
typedef struct {
    int8_t values[PAIRS][COLUMNS][2];
    int16_t start[COLUMNS]; /* Takes back the 128 that is added to each activation. */
    float scales[COLUMNS];
} Weights;

typedef struct {
    uint32_t values[ROWS][PAIRS]; /* Each pair of bytes twice, so that a plain load spreads it. */
    float scales[ROWS];
} Rows;

static float step_of(const float *x, float largest_step) {
    float squares = 0, largest = 0;
    for (int k = 0; k < BLOCK; k++) {
        squares += x[k] * x[k];
        largest = fmaxf(largest, fabsf(x[k]));
    }
    return fmaxf(fmaxf(sqrtf(squares) / LENGTH, largest / largest_step), 1e-18f);
}

void pack(const float *weights, long outputs, long inputs, Weights *packed) {
#pragma omp parallel for
    for (long n = 0; n < outputs; n++)
        for (long block = 0; block < inputs / BLOCK; block++) {
            const float *from = weights + n * inputs + block * BLOCK;
            Weights *to = packed + n / COLUMNS * (inputs / BLOCK) + block;
            int lane = (n & 16) + n % 8 * 2 + n / 8 % 2, sum = 0;
            float step = step_of(from, 63); /* Above 63, a pair of products would be clipped. */
            for (int k = 0; k < BLOCK; k++)
                sum += to->values[k / 2][lane][k % 2] = rintf(from[k] / step);
            to->start[lane] = -128 * sum;
            to->scales[n % COLUMNS] = step / 65536;
        }
}

static void round_block(const float *x, Rows *to, int row) {
    float step = to->scales[row] = step_of(x, 127);
    uint16_t pairs[PAIRS];
    for (int k = 0; k < BLOCK; k++) ((uint8_t *)pairs)[k] = (int)rintf(x[k] * (1 / step)) + 128;
    for (int k = 0; k < PAIRS; k++) to->values[row][k] = pairs[k] * 0x10001u;
}

#define UNROLLED(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < count; i++)
#define SUMS(r) "+x"(sums[r][0]), "+x"(sums[r][1])
#define ADD(weights, sum) \
    "vpmaddubsw %%ymm" #weights ", %%ymm14, %%ymm15; vpaddw %%ymm15, %" #sum ", %" #sum ";"
#define ROW(r, left, right) "vpbroadcastd 256*" #r "+4*k(%%rax), %%ymm14;" ADD(12, left) ADD(13, right)

static void tile(const Rows *x, const Weights *w, long blocks, float *y, long outputs, long rows) {
    __m256 totals[ROWS][4] = {0};
    for (; blocks--; x++, w++) {
        __m256i sums[ROWS][2];
        UNROLLED(r, ROWS) UNROLLED(c, 2) sums[r][c] = ((const __m256i *)w->start)[c];
        /* One statement, since the compiler would keep the sums in memory. */
        __asm__("mov %12, %%rax; mov %13, %%rdx; mov $16, %%ecx; 1: .set k, 0; .rept 4;"
                "vmovdqa 64*k(%%rdx), %%ymm12; vmovdqa 64*k+32(%%rdx), %%ymm13;"
                ROW(0, 0, 1) ROW(1, 2, 3) ROW(2, 4, 5) ROW(3, 6, 7) ROW(4, 8, 9) ROW(5, 10, 11)
                ".set k, k+1; .endr; add $16, %%rax; add $256, %%rdx; dec %%ecx; jnz 1b"
                : SUMS(0), SUMS(1), SUMS(2), SUMS(3), SUMS(4), SUMS(5)
                : "r"(x->values), "r"(w->values)
                : "rax", "rdx", "rcx", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
        UNROLLED(r, ROWS) UNROLLED(c, 4) {
            __m256i high = c % 2 ? sums[r][c / 2] : _mm256_slli_epi32(sums[r][c / 2], 16);
            totals[r][c] += _mm256_cvtepi32_ps(high) * ((const __m256 *)w->scales)[c] * x->scales[r];
        }
    }
    for (int r = 0; r < ROWS && r < rows; r++)
        UNROLLED(c, 4) ((__m256_u *)(y + r * outputs))[c] += totals[r][c];
}

typedef float Value;
#include "product.h"
