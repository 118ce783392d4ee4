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

/* The argument of `overwrite`, which reads none of its unused words. */
#define UNUSED_WORDS 130
struct targets {
    unsigned char *unused[UNUSED_WORDS], *outputs[2];
};

/* What `overwrite` writes at `skip` bytes from each output: the values whose `written` is not 0. */
struct patch {
    const unsigned char *values, *written;
    long long skip, count;
};

/* The handles of texture objects, and then of two surface objects. */
struct textures {
    unsigned long long linear, pitched, flat, volume, mipmapped, canvas, second_level;
};
#define FLAT_HEIGHT 700

#endif
