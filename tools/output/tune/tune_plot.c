/* An SVG plot of a search: the time of each right configuration, against the order of the trials
 * and against each parameter. All panels share one logarithmic scale of time. Names and values of
 * parameters hold no character that XML would take for markup. */
#include <math.h>

#include "tools/output/tune/tune_output.h"

#define COLUMNS 3
#define WIDTH 280 /* of a panel's frame */
#define HEIGHT 190
#define LEFT 64 /* the room before each frame */
#define TOP 56
#define BELOW 48
#define TICK_LIMIT 8

struct plot {
    FILE *out;
    const struct kt_space *space;
    const struct kt_tuning *tuning;
    double low, high; /* microseconds */
};

static double y_of(const struct plot *p, double microseconds)
{
    return HEIGHT * log(p->high / microseconds) / log(p->high / p->low);
}

static double x_of(size_t place, size_t count)
{
    return WIDTH * ((double)place + 0.5) / (double)count;
}

static void draw_frame(const struct plot *p, const char *title)
{
    fprintf(p->out,
            "<rect width='%d' height='%d' fill='none' stroke='#bbb'/>\n<text x='%d' y='%d' "
            "text-anchor='middle' font-weight='bold'>%s</text>\n",
            WIDTH, HEIGHT, WIDTH / 2, HEIGHT + 32, title);
    for (int i = 0; i <= 4; i++) {
        double time = p->low * pow(p->high / p->low, i / 4.0);
        fprintf(p->out,
                time < 1000 ? "<text x='-6' y='%.1f' text-anchor='end'>%.3g</text>\n"
                            : "<text x='-6' y='%.1f' text-anchor='end'>%.0f</text>\n",
                y_of(p, time) + 4, time);
    }
    fprintf(p->out, "<path d='M0 %.1fh%d' stroke='#555' stroke-dasharray='5 4'/>\n",
            y_of(p, p->tuning->recorded_microseconds), WIDTH);
}

static void draw_dot(const struct plot *p, const struct kt_tune_result *r, double x, bool has_won)
{
    fprintf(p->out, "<circle cx='%.1f' cy='%.1f' r='%d' fill='%s' fill-opacity='%s'><title>", x,
            y_of(p, r->measurement.microseconds), has_won ? 5 : 3, has_won ? "#d55e00" : "#0072b2",
            has_won ? "1" : "0.5");
    kt_tune_write_configuration(p->out, p->space, r->configuration);
    fprintf(p->out, ": %.2f us</title></circle>\n", r->measurement.microseconds);
}

static double x_of_result(const struct plot *p, size_t panel, size_t result)
{
    if (!panel)
        return x_of(result, p->tuning->results.count);
    return x_of(
        kt_space_choice(p->space, p->tuning->results.items[result].configuration, panel - 1),
        p->space->items[panel - 1].values.count);
}

/* The first panel is that of the order. */
static void draw_panel(const struct plot *p, size_t panel)
{
    const struct kt_tuning *tuning = p->tuning;
    const struct kt_tunable *t = panel ? &p->space->items[panel - 1] : NULL;
    size_t count = t ? t->values.count : tuning->results.count;
    fprintf(p->out, "<g transform='translate(%zu %zu)'>\n", LEFT + panel % COLUMNS * (WIDTH + LEFT),
            TOP + panel / COLUMNS * (HEIGHT + BELOW));
    draw_frame(p, t ? t->name : "trial");
    for (size_t i = 0; i < count; i += 1 + (count - 1) / TICK_LIMIT) {
        char number[24];
        snprintf(number, sizeof(number), "%zu", i + 1);
        fprintf(p->out, "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>\n", x_of(i, count),
                HEIGHT + 15, t ? t->values.items[i] : number);
    }
    for (size_t i = 0; i < tuning->results.count; i++)
        if (kt_measurement_is_right(&tuning->results.items[i].measurement))
            draw_dot(p, &tuning->results.items[i], x_of_result(p, panel, i), false);
    if (tuning->has_winner)
        draw_dot(p, &tuning->results.items[tuning->winner.result],
                 x_of_result(p, panel, tuning->winner.result), true);
    fputs("</g>\n", p->out);
}

int kt_tune_write_plot(FILE *out, const void *what, struct kt_error *err)
{
    const struct kt_tune_view *view = what;
    const struct kt_tuning *tuning = view->tuning;
    struct plot p = { out, &view->request->space, tuning, tuning->recorded_microseconds,
                      tuning->recorded_microseconds };
    size_t panels = p.space->count + 1;
    (void)err;
    KT_EACH (r, tuning->results)
        if (kt_measurement_is_right(&r->measurement)) {
            p.low = fmin(p.low, r->measurement.microseconds);
            p.high = fmax(p.high, r->measurement.microseconds);
        }
    p.low /= 1.08;
    p.high *= 1.08;
    fprintf(
        out,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' font-family='sans-serif' "
        "font-size='12'>\n<rect width='100%%' height='100%%' fill='white'/>\n"
        "<text x='%d' y='22' font-size='14' font-weight='bold'>The time of each right "
        "configuration, in microseconds</text>\n"
        "<text x='%d' y='40'>The orange dot is the winner, and the dashed line is the recorded "
        "launch.</text>\n",
        (int)kt_min(panels, COLUMNS) * (WIDTH + LEFT) + 20,
        TOP + (panels + COLUMNS - 1) / COLUMNS * (HEIGHT + BELOW), LEFT, LEFT);
    for (size_t i = 0; i < panels; i++)
        draw_panel(&p, i);
    fputs("</svg>\n", out);
    return 0;
}
