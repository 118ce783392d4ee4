/* The HTTP server: who may ask, and what every answer carries. It has no thread of its own. */
#ifndef KT_UI_HTTP_H
#define KT_UI_HTTP_H

#include "tools/ui/request.h"

struct kt_http;

/* Listens on loopback; for port 0, on a free one. */
int kt_http_open(struct kt_ui_session *session, uint16_t port, struct kt_http **out,
                 struct kt_error *err);
void kt_http_close(struct kt_http *http); /* NULL is accepted */
/* With the token in it. */
const char *kt_http_url(const struct kt_http *http);

/* Call kt_http_serve() when this descriptor is readable, or after this many milliseconds (-1 for
 * never). */
int kt_http_descriptor(const struct kt_http *http);
int kt_http_timeout(const struct kt_http *http);
void kt_http_serve(struct kt_http *http);

#endif
