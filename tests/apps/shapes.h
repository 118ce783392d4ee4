/* The structs that kernels.cu and the scenarios share. */
#ifndef SHAPES_H
#define SHAPES_H

struct node {
    struct node *next;
    long long value;
};

struct pair {
    int tag;
    double *out;
};

/* The handles of texture objects, and then of two surface objects. */
struct textures {
    unsigned long long linear, pitched, flat, volume, mipmapped, canvas, second_level;
};
#define FLAT_HEIGHT 700

#endif
