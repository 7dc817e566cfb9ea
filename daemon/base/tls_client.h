/* The client's side of TLS, on an event loop. */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>
#include <stdbool.h>

/* For a client: demands a certificate for this name or address. False if it is neither. */
bool tls_expect_host(SSL_CTX *tls, const char *host);
/* A client's stream, which has no socket yet. NULL if OpenSSL fails. */
struct bufferevent *tls_client_stream(struct event_base *loop, SSL_CTX *tls, const char *host);
