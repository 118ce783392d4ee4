/* What comes from a compiler: cubins and mangled names. */
#include "common/cuda/cubin.h"
#include "common/cuda/name_match.h"
#include "common/cuda/symbols.h"
#include "replay/source/build_info.h"
#include "replay/source/debug_info.h"
#include "tests/fuzz/fuzz.h"

static void require_inside(struct fuzz_input image, const unsigned char *bytes, uint64_t size)
{
    FUZZ_REQUIRE(bytes >= image.bytes && size <= image.size &&
                 (size_t)(bytes - image.bytes) <= image.size - size);
}

static void read_kernel(struct fuzz_input image, const char *kernel)
{
    struct kt_build_info built;
    struct kt_declaration declaration = { 0 };
    kt_build_info_read(&built, image.bytes, image.size, kernel, &(struct kt_error){ 0 });
    kt_build_info_free(&built);
    kt_compare_kernel_code(image.bytes, image.size, image.bytes, image.size, kernel);
    kt_debug_info_declare(image.bytes, image.size, kernel, &declaration);
    kt_declaration_free(&declaration);
    kt_symbol_respelled(image.bytes, image.size, kernel, NULL);
}

void fuzz_cubin(struct fuzz_input input)
{
    struct kt_cubin cubin;
    if (kt_cubin_read(&cubin, input.bytes, input.size, &(struct kt_error){ 0 }) == 0) {
        KT_EACH (variable, cubin.variables)
            if (variable->initial)
                require_inside(input, variable->initial, variable->size);
        KT_EACH (slot, cubin.slots)
            FUZZ_REQUIRE(slot->variable < cubin.variables.count &&
                         slot->offset <= cubin.variables.items[slot->variable].size - 8);
        read_kernel(input, cubin.kernels.count ? cubin.kernels.items[0] : "kernel");
    }
    kt_cubin_free(&cubin);
}

/* A line with a mangled name, and one with what a person typed. */
void fuzz_name(struct fuzz_input input)
{
    char *mangled = fuzz_take_line(&input), *query = fuzz_take_line(&input);
    struct kt_name name;
    enum kt_type lane;
    FUZZ_REQUIRE(kt_name_parse(&name, mangled) == 0);
    FUZZ_REQUIRE(!*mangled || kt_name_matches(&name, mangled));
    kt_name_matches(&name, query);
    kt_name_distance(&name, query);
    for (size_t i = 0; i < name.parameters.count; i++)
        for (size_t size = 1; size <= 16; size *= 2) {
            struct kt_argument_type type =
                kt_signature_argument(&name, name.parameters.count, i, size);
            FUZZ_REQUIRE(type.form != KT_FORM_NUMBER || kt_type_size(type.type) == size);
            kt_signature_vector(type.text, size, &lane);
        }
    FUZZ_REQUIRE(kt_symbols_agree(mangled, mangled));
    FUZZ_REQUIRE(kt_symbols_agree(mangled, query) == kt_symbols_agree(query, mangled));
    kt_symbol_respelled(query, strlen(query) + 1, mangled, NULL);
    kt_name_free(&name);
    free(mangled);
    free(query);
}
