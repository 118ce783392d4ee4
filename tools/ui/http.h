/* The web UI's HTTP server. It decides who may ask, and adds the security headers to every
 * response. It has no thread of its own. */
#ifndef KT_UI_HTTP_H
#define KT_UI_HTTP_H

#include "tools/ui/request.h"

struct kt_http;

/* Listens on the loopback address. Port 0 picks a free port. */
int kt_http_open(struct kt_ui_session *session, uint16_t port, struct kt_http **out,
                 struct kt_error *err);
void kt_http_close(struct kt_http *http); /* NULL is accepted */
/* Gives the URL to open, which includes the secret token. */
const char *kt_http_url(const struct kt_http *http);

/* Call kt_http_serve() when this descriptor is readable, or after this many milliseconds (-1 for
 * never). */
int kt_http_descriptor(const struct kt_http *http);
int kt_http_timeout(const struct kt_http *http);
void kt_http_serve(struct kt_http *http);

#endif
