/* The worker's side of protocol.h: it owns one replay session, and does what it is asked. */
#ifndef KT_SERVER_H
#define KT_SERVER_H

enum kt_serve_end {
    KT_SERVE_QUIT,
    KT_SERVE_HUNG, /* see kt_session_is_hung() */
};

/* Serves requests until the supervisor has no more, or the context is of no more use. Once in a
 * process. */
enum kt_serve_end kt_worker_serve(int socket);

#endif
