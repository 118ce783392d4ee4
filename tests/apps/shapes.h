/* The structs that kernels.cu and scenarios.c share. */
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

#endif
