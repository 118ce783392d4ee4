/* What a generated project needs beyond `ktrace replay`: its data comes from files beside the
 * program, and its kernel may be built from source. */
#ifndef KT_PROJECT_H
#define KT_PROJECT_H

#include "replay/engine/replay.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KT_RECORDED_CODE "kernel.cubin"
#define KT_INPUTS_FILE "inputs.json"
#define KT_OUTPUTS_FILE "outputs.json"
#define KT_CJSON_LIBRARY "libcjson.so.1"
#define KT_CJSON_IN_PROJECT "ktrace/" KT_CJSON_LIBRARY /* only with inputs.json */

enum kt_holder { KT_IN_ARGUMENT, KT_IN_BUFFER };

/* A key of inputs.json, and where its values go. */
struct kt_input {
    const char *key;
    enum kt_type type;
    enum kt_holder holder;
    size_t index;
    uint64_t offset;
    uint64_t shape[KT_RANK_LIMIT];   /* ends at the first 0; a scalar has none */
    uint64_t checksum;               /* of the application's values */
    uint64_t strides[KT_RANK_LIMIT]; /* in elements; all 0 for values that follow each other */
};

struct kt_project {
    struct kt_replay replay;              /* without its operations and its source */
    struct kt_replay_operation operation; /* as the application launched it */
    uint64_t changed_bytes;
    uint64_t data_checksum; /* tells whether the files in data/ have been edited */
    const struct kt_view *views;
    size_t view_count;
    const struct kt_argument *arguments; /* main()'s own variables */
    size_t argument_count;
    const struct kt_input *inputs;
    size_t input_count;

    /* The kernel is in this file, or is linked in, or else is the recorded one. */
    const char *code_file;
    const void *symbol;
    int (*find)(const void *symbol, void **function);
    int (*launch)(void *closure, void *stream); /* NULL to launch it through the driver */
    void *closure;
    struct kt_shape shape; /* when there is no launch() */
};

/* Returns the exit code. */
int kt_project_main(struct kt_project *project, char **argv);

#ifdef __cplusplus
}
#endif

#endif
