#pragma once
extern __device__ float bias;
__device__ float shape(float x);
void set_bias(float value);
