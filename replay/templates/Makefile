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

# At their original addresses the buffers have no bounds that the sanitizer could see.
sanitize: replay
	compute-sanitizer --error-exitcode 1 ./replay --move --once

profile: replay
	ncu $(NCU_FLAGS) ./replay --once

bench: replay
	./replay --time

# Lines and variables are there if the application was built with -lineinfo or -G.
debug: replay
	cuda-gdb $(GDB_FLAGS) -ex 'set cuda break_on_launch application' -ex run $(GDB_COMMANDS) --args ./replay --once

clean:
	rm -f replay $(SUPPORT)

.PHONY: run sanitize profile bench debug clean
