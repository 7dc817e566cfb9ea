#include "http/access.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "base/text.h"
#include "base/text_file.h"
#include "options/tls_files.h"

#define MAX_TOKENS 64
#define MAX_TOKEN_LENGTH 1024

/* Tokens are compared as digests of one length, so timing does not leak a token's length. */
struct access {
	uint8_t digests[MAX_TOKENS][SHA256_DIGEST_LENGTH];
	int token_count;
	SSL_CTX *tls;
};

static bool is_token(const char *text)
{
	for (const char *at = text; *at; at++)
		if (!isgraph((unsigned char)*at))
			return false;
	return strlen(text) <= MAX_TOKEN_LENGTH;
}

static int load_tokens(struct access *access, const struct config_file *file, struct error *error)
{
	AUTO_FREE char *text = copy_text(file->text);

	for (char *token, *rest = text; (token = text_next_entry(&rest));) {
		if (access->token_count == MAX_TOKENS)
			return fail(error, -EINVAL, "%s holds too many tokens: keep at most %d",
			            file->path, MAX_TOKENS);
		if (!is_token(token))
			return fail(
				error, -EINVAL,
				"token %d in %s is not one word of ASCII, up to %d long: put each "
				"token alone on a line",
				access->token_count + 1, file->path, MAX_TOKEN_LENGTH);
		SHA256((uint8_t *)token, strlen(token), access->digests[access->token_count++]);
	}
	if (!access->token_count)
		return fail(error, -EINVAL, "%s holds no token: make one with openssl rand -hex 32",
		            file->path);
	return 0;
}

static int load_tls(SSL_CTX *tls, const struct remote_settings *settings, struct error *error)
{
	TRY(tls_use_identity(tls, &settings->certificate, &settings->key, error));
	if (settings->client_authority.text) {
		TRY(tls_trust(tls, &settings->client_authority, error));
		SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	}
	SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
	/* Without resumption nothing is kept for a client that has gone. */
	SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
	SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(tls, 0);
	SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
	return 0;
}

int access_create(const struct remote_settings *settings, struct access **ret, struct error *error)
{
	AUTO(access_destroy) struct access *access = NEW(struct access);

	if (settings->tokens.text)
		TRY(load_tokens(access, &settings->tokens, error));
	if (settings->certificate.text && settings->key.text) {
		access->tls = SSL_CTX_new(TLS_server_method());
		if (!access->tls)
			return fail(error, -EIO, "OpenSSL does not start: check its configuration");
		int status = load_tls(access->tls, settings, error);
		ERR_clear_error();
		TRY(status);
	}
	*ret = TAKE(access);
	return 0;
}

void access_destroy(struct access *access)
{
	if (access)
		SSL_CTX_free(access->tls);
	free(access);
}

SSL *access_new_session(const struct access *access)
{
	SSL *session = access->tls ? SSL_new(access->tls) : NULL;

	/* Out of memory. Going on would serve plain text. */
	if (access->tls && !session)
		abort();
	return session;
}

static int find_token(const struct access *access, const char *token)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	int found = 0;

	SHA256((const uint8_t *)token, strlen(token), digest);
	for (int i = 0; i < access->token_count; i++)
		if (CRYPTO_memcmp(digest, access->digests[i], sizeof(digest)) == 0)
			found = i + 1;
	return found;
}

static const char *after_scheme(const char *authorization, const char *scheme)
{
	size_t length = strlen(scheme);

	if (!authorization || strncasecmp(authorization, scheme, length) != 0)
		return NULL;
	return authorization + length + strspn(authorization + length, " ");
}

int access_find_token(const struct access *access, const char *authorization)
{
	const char *bearer = after_scheme(authorization, "Bearer ");
	const char *basic = after_scheme(authorization, "Basic ");

	if (!basic)
		return bearer ? find_token(access, bearer) : 0;
	AUTO_FREE char *pair = allocate(strlen(basic) + 1, 1);
	if (EVP_DecodeBlock((uint8_t *)pair, (const uint8_t *)basic, strlen(basic)) < 0)
		return 0;
	const char *colon = strchr(pair, ':');
	return colon ? find_token(access, colon + 1) : 0;
}
