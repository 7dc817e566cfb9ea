#include "base/tls_client.h"

#include <arpa/inet.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

bool tls_expect_host(SSL_CTX *tls, const char *host)
{
	X509_VERIFY_PARAM *expected = SSL_CTX_get0_param(tls);

	SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
	SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
	return X509_VERIFY_PARAM_set1_ip_asc(expected, host) ||
	       X509_VERIFY_PARAM_set1_host(expected, host, 0);
}

static bool is_address(const char *host)
{
	return strchr(host, ':') || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1;
}

struct bufferevent *tls_client_stream(struct event_base *loop, SSL_CTX *tls, const char *host)
{
	SSL *session = SSL_new(tls);

	if (!session)
		return NULL;
	if (!is_address(host))
		SSL_set_tlsext_host_name(session, host);

	struct bufferevent *stream =
		bufferevent_openssl_socket_new(loop, -1, session, BUFFEREVENT_SSL_CONNECTING,
	                                       BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
	if (stream)
		bufferevent_openssl_set_allow_dirty_shutdown(stream, true);
	return stream;
}
