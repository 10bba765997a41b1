/* What the kernels share. Each first defines its sizes, Value, Weights, Rows, round_block and tile. */

long packed_size(long outputs, long inputs) {
    return outputs / COLUMNS * (inputs / BLOCK) * sizeof(Weights);
}

/* y += x times the transposed weights. */
void add_product(const Value *x, const Weights *w, Value *y, long rows, long outputs, long inputs) {
    long blocks = inputs / BLOCK, tiles = (rows + ROWS - 1) / ROWS, panels = outputs / COLUMNS;
    long together = blocks <= 8 ? 4 : blocks <= 24 ? 2 : 1; /* What the second cache holds. */
    Rows *rounded = calloc(tiles * blocks, sizeof(Rows));
#pragma omp parallel
    {
#pragma omp for
        for (long m = 0; m < rows; m++)
            for (long b = 0; b < blocks; b++)
                round_block(x + m * inputs + b * BLOCK, rounded + m / ROWS * blocks + b, m % ROWS);
#pragma omp for schedule(dynamic)
        for (long first = 0; first < panels; first += together)
            for (long t = 0; t < tiles; t++)
                for (long p = first; p < first + together && p < panels; p++)
                    tile(rounded + t * blocks, w + p * blocks, blocks,
                         y + t * ROWS * outputs + p * COLUMNS, outputs, rows - t * ROWS);
    }
    free(rounded);
}
