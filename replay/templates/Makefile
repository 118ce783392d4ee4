# Needs only the CUDA toolkit. `make run` replays the launch and checks its result.

NVCC ?= $(or $(shell command -v nvcc),$(CUDA_HOME:%=%/bin/nvcc),/usr/local/cuda/bin/nvcc)
FLAGS = -O2 -g -D_GNU_SOURCE -Iktrace -Wno-deprecated-gpu-targets
SUPPORT = $(patsubst %.c,%.o,$(wildcard ktrace/*/*.c))

replay: replay.cu $(SUPPORT)
	"$(NVCC)" $(FLAGS) -o $@ $^ -ldl -lm

%.o: %.c
	"$(NVCC)" $(FLAGS) -c -o $@ $<

run: replay
	./replay

clean:
	rm -f replay $(SUPPORT)

.PHONY: run clean
