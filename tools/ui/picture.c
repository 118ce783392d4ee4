#include "tools/ui/picture.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "tools/ui/elements.h"
#include "tools/ui/session.h"

#define SIDE_LIMIT 256 /* cells */
#define BIN_LIMIT 64

/* The flags of a heat map's cell; page/heat.js has the same values. For KT_AFTER, the first three
 * are shifted left by one bit. */
enum { HAS_NUMBER = 1, HAS_NAN = 4, HAS_INFINITY = 16, HAS_CHANGE = 64 };

struct picture_query {
    struct kt_element_range range;
    uint64_t columns;
};

struct tally {
    uint64_t numbers, nans, infinities, zeros;
    double least, greatest, sum;
    unsigned char least_bits[8], greatest_bits[8];
    uint64_t bins[BIN_LIMIT];
};

struct cell {
    double sum[2], change; /* `change` is the largest in the cell */
    uint64_t numbers[2];
    unsigned char marks;
};

struct picture {
    struct kt_elements elements;
    uint64_t columns, across, down; /* elements in a row, and in a cell across and down */
    uint64_t width, height;         /* cells */
    uint64_t changed, bin_count;
    double low, half_bin; /* half a bin, because the full range of doubles would overflow */
    struct tally tallies[2];
    struct cell cells[SIDE_LIMIT * SIDE_LIMIT];
    double values[2][KT_CHUNK_SIZE];
    double small_values[1 << 16]; /* every value of a one- or two-byte type, by its bits */
    uint64_t elements_read, percent_reported;
};

static uint64_t divide_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit;
}

static void lay_out(struct picture *p, uint64_t columns)
{
    uint64_t count = p->elements.count, square = 1;
    while (square * square < count)
        square *= 2;
    p->columns = kt_max(kt_min(columns ? columns : square, count), 1);
    uint64_t rows = kt_max(divide_up(count, p->columns), 1);
    p->across = kt_max(divide_up(p->columns, SIDE_LIMIT), 1);
    p->down = kt_max(divide_up(rows, SIDE_LIMIT), 1);
    p->width = divide_up(p->columns, p->across);
    p->height = divide_up(rows, p->down);
}

/* A buffer can have billions of elements, so the common types are converted without a function call
 * for each. */
static void convert(const struct picture *p, const unsigned char *bytes, uint64_t count,
                    double *values)
{
    const struct kt_elements *e = &p->elements;
    float single;
    if (e->type == KT_F32)
        for (uint64_t i = 0; i < count; i++)
            values[i] = *(float *)memcpy(&single, bytes + i * sizeof(single), sizeof(single));
    else if (e->unit == 1)
        for (uint64_t i = 0; i < count; i++)
            values[i] = p->small_values[bytes[i]];
    else if (e->unit == 2)
        for (uint64_t i = 0; i < count; i++)
            values[i] = p->small_values[bytes[2 * i] | bytes[2 * i + 1] << 8];
    else
        for (uint64_t i = 0; i < count; i++)
            values[i] = kt_value_number(e->type, bytes + i * e->unit);
}

/* Gives each phase's elements as doubles, or NULL for a phase that the capture does not hold. */
static int read_values(struct picture *p, uint64_t first, struct kt_batch *batch,
                       const double *values[2], struct kt_error *err)
{
    if (kt_elements_read(&p->elements, first, batch, err) < 0)
        return -1;
    for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++) {
        const unsigned char *bytes = batch->bytes[phase];
        bool again = phase == KT_AFTER && bytes == batch->bytes[KT_BEFORE];
        values[phase] = bytes ? p->values[again ? KT_BEFORE : phase] : NULL;
        if (bytes && !again)
            convert(p, bytes, batch->count, p->values[phase]);
    }
    return 0;
}

/* Adds elements that all lie in one cell. */
static void add_values(struct tally *t, struct cell *cell, enum kt_phase phase,
                       const double *values, const unsigned char *bytes, uint64_t count,
                       uint64_t unit)
{
    uint64_t numbers = 0, zeros = 0;
    double sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        double value = values[i];
        if (!isfinite(value)) {
            *(isnan(value) ? &t->nans : &t->infinities) += 1;
            cell->marks |= (isnan(value) ? HAS_NAN : HAS_INFINITY) << phase;
            continue;
        }
        if (value < t->least) {
            t->least = value;
            memcpy(t->least_bits, bytes + i * unit, unit);
        }
        if (value > t->greatest) {
            t->greatest = value;
            memcpy(t->greatest_bits, bytes + i * unit, unit);
        }
        numbers++;
        zeros += value == 0;
        sum += value;
    }
    t->numbers += numbers;
    t->zeros += zeros;
    t->sum += sum;
    cell->sum[phase] += sum;
    cell->numbers[phase] += numbers;
    cell->marks |= numbers ? HAS_NUMBER << phase : 0;
}

static void add_batch(struct picture *p, const struct kt_batch *batch, const double *values[2])
{
    uint64_t unit = p->elements.unit;
    for (uint64_t i = 0, end; i < batch->count; i = end) {
        uint64_t row = (batch->first + i) / p->columns, column = (batch->first + i) % p->columns;
        struct cell *cell = &p->cells[row / p->down * p->width + column / p->across];
        end = kt_min(i + kt_min(p->across - column % p->across, p->columns - column), batch->count);
        for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++)
            if (values[phase])
                add_values(&p->tallies[phase], cell, phase, values[phase] + i,
                           batch->bytes[phase] + i * unit, end - i, unit);
        if (!values[KT_BEFORE] || !values[KT_AFTER] || values[KT_BEFORE] == values[KT_AFTER])
            continue;
        for (uint64_t k = i; k < end; k++) {
            if (!kt_batch_changed(batch, k, unit))
                continue;
            double change = fabs(values[KT_AFTER][k] - values[KT_BEFORE][k]);
            p->changed++;
            cell->marks |= HAS_CHANGE;
            cell->change = isfinite(change) && change > cell->change ? change : cell->change;
        }
    }
}

/* Both phases use the same bins. For integers the width is a whole number, because otherwise some
 * bins would cover more values than others and the bars would form a comb. */
static void choose_bins(struct picture *p)
{
    double high = -DBL_MAX;
    p->low = DBL_MAX;
    for (const struct tally *t = p->tallies; t < p->tallies + 2; t++) {
        p->low = fmin(p->low, t->least);
        high = fmax(high, t->greatest);
    }
    double half_range = high / 2 - p->low / 2;
    p->half_bin = kt_type_is_float(p->elements.type) ? half_range / BIN_LIMIT
                                                     : ceil((2 * half_range + 1) / BIN_LIMIT) / 2;
    p->bin_count = high < p->low     ? 0
                   : p->half_bin > 0 ? kt_min((uint64_t)(half_range / p->half_bin) + 1, BIN_LIMIT)
                                     : 1;
}

static void bin_batch(struct picture *p, const struct kt_batch *batch, const double *values[2])
{
    for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++)
        for (uint64_t i = 0; values[phase] && i < batch->count; i++) {
            double value = values[phase][i];
            if (!isfinite(value))
                continue;
            double bin = p->bin_count > 1 ? (value / 2 - p->low / 2) / p->half_bin : 0;
            p->tallies[phase].bins[kt_min((uint32_t)bin, p->bin_count - 1)]++;
        }
}

static int pass(struct picture *p,
                void (*take)(struct picture *, const struct kt_batch *, const double *[2]),
                struct kt_error *err)
{
    struct kt_batch batch;
    const double *values[2];
    for (uint64_t at = 0; at < p->elements.count; at += batch.count) {
        if (read_values(p, at, &batch, values, err) < 0)
            return -1;
        take(p, &batch, values);
        /* Progress covers both passes. The web UI reads it from the task's log. */
        uint64_t percent = (p->elements_read += batch.count) * 50 / p->elements.count;
        if (percent > p->percent_reported)
            fprintf(stderr, "%d%%\n", (int)(p->percent_reported = percent));
    }
    return 0;
}

static float narrowed(double value)
{
    return (float)fmax(-FLT_MAX, fmin(FLT_MAX, value));
}

static void put_phase(const struct picture *p, enum kt_phase phase, struct kt_json *json)
{
    static float means[KT_COUNT(p->cells)];
    const struct tally *t = &p->tallies[phase];
    kt_json_object(json, kt_phase_name(phase));
    kt_json_number(json, "numbers", (int64_t)t->numbers);
    kt_json_number(json, "nans", (int64_t)t->nans);
    kt_json_number(json, "infinities", (int64_t)t->infinities);
    kt_json_number(json, "zeros", (int64_t)t->zeros);
    if (t->numbers) {
        kt_json_string(json, "least", kt_value_text(p->elements.type, t->least_bits).text);
        kt_json_string(json, "greatest", kt_value_text(p->elements.type, t->greatest_bits).text);
        kt_json_value(json, "mean", KT_F64, &(double){ t->sum / (double)t->numbers });
    }
    kt_json_array(json, "bins");
    for (uint64_t i = 0; i < p->bin_count; i++)
        kt_json_number(json, NULL, (int64_t)t->bins[i]);
    kt_json_end(json);
    for (uint64_t i = 0; i < p->width * p->height; i++)
        means[i] = narrowed(p->cells[i].sum[phase] / (double)kt_max(p->cells[i].numbers[phase], 1));
    kt_json_hex(json, "means", means, p->width * p->height * sizeof(*means));
    kt_json_end(json);
}

static void put_picture(const struct picture *p, struct kt_json *json)
{
    static float changes[KT_COUNT(p->cells)];
    static unsigned char marks[KT_COUNT(p->cells)];
    uint64_t cells = p->width * p->height;
    kt_json_number(json, "count", (int64_t)p->elements.count);
    kt_json_number(json, "changed", (int64_t)p->changed);
    kt_json_number(json, "columns", (int64_t)p->columns);
    kt_json_number(json, "across", (int64_t)p->across);
    kt_json_number(json, "down", (int64_t)p->down);
    kt_json_number(json, "width", (int64_t)p->width);
    kt_json_number(json, "height", (int64_t)p->height);
    kt_json_value(json, "low", KT_F64, &p->low);
    kt_json_value(json, "bin", KT_F64, &(double){ 2 * p->half_bin });
    for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++)
        if (p->elements.blobs[phase].digests)
            put_phase(p, phase, json);
    for (uint64_t i = 0; i < cells; i++) {
        changes[i] = narrowed(p->cells[i].change);
        marks[i] = p->cells[i].marks;
    }
    kt_json_hex(json, "changes", changes, cells * sizeof(*changes));
    kt_json_hex(json, "marks", marks, cells);
}

static int draw(struct picture *p, const struct picture_query *q, struct kt_json *json,
                struct kt_error *err)
{
    if (kt_elements_open(&p->elements, &q->range, err) < 0)
        return -1;
    lay_out(p, q->columns);
    for (uint32_t bits = 0; p->elements.unit <= 2 && bits < KT_COUNT(p->small_values); bits++)
        p->small_values[bits] = kt_value_number(p->elements.type, &bits);
    p->tallies[KT_BEFORE] = p->tallies[KT_AFTER] =
        (struct tally){ .least = INFINITY, .greatest = -INFINITY };
    if (pass(p, add_batch, err) < 0)
        return -1;
    choose_bins(p);
    if (pass(p, bin_batch, err) < 0)
        return -1;
    put_picture(p, json);
    return 0;
}

static int answer(const void *what, struct kt_json *json, struct kt_error *err)
{
    struct picture *p = calloc(1, sizeof(*p));
    if (!p)
        return kt_no_memory(err);
    int status = draw(p, what, json, err);
    kt_elements_close(&p->elements);
    free(p);
    return status;
}

int kt_route_picture(struct kt_request *request, struct kt_error *err)
{
    struct picture_query q;
    if (kt_element_range_parse(request, &q.range, err) < 0 ||
        kt_request_number(request, "columns", INT64_MAX, &q.columns, err) < 0)
        return -1;
    return kt_answer_task(request, kt_tasks_call(&request->session->tasks, answer, &q, err));
}
