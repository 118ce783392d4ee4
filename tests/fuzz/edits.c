#include "tests/fuzz/edits.h"

struct fuzz_edit fuzz_take_edit(struct fuzz_input *input)
{
    struct fuzz_edit edit = { 0 };
    edit.change = (enum fuzz_change)(fuzz_take_number(input, 1) % FUZZ_CHANGE_COUNT);
    edit.object = fuzz_take_number(input, 1);
    edit.row = fuzz_take_number(input, 1);
    edit.field = fuzz_take_number(input, 1);
    if (edit.change == FUZZ_TEXT)
        edit.text = fuzz_take_line(input);
    else
        edit.value = fuzz_take_number(input, edit.change == FUZZ_SET ? 8 : 1);
    return edit;
}

void fuzz_edit_field(const struct fuzz_edit *edit, unsigned char *field, size_t size)
{
    uint64_t number = 0;
    size_t width = kt_min(size, sizeof(number));
    memcpy(&number, field, width);
    if (edit->change == FUZZ_SET)
        number = edit->value;
    if (edit->change == FUZZ_ADD)
        number += (uint64_t)(int8_t)edit->value;
    if (edit->change == FUZZ_BORDER) {
        number = ((uint64_t)1 << edit->value % 64) - (edit->value >> 6 & 1);
        number = edit->value & 128 ? ~number : number;
    }
    memcpy(field, &number, width);
    if (edit->change == FUZZ_TEXT) {
        memset(field, 0, size);
        memcpy(field, edit->text, kt_min(size, strlen(edit->text)));
    }
}
