#include "server/access.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "base/text.h"
#include "base/text_file.h"

#define MAX_TOKENS 64
#define MAX_TOKEN_LENGTH 1024

/* Digests all have one length, so comparing them tells nothing of a token's length either. */
struct access {
	uint8_t digests[MAX_TOKENS][SHA256_DIGEST_LENGTH];
	int token_count;
	SSL_CTX *tls;
};

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)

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

static int use_certificate(SSL_CTX *tls, X509 *certificate, size_t position)
{
	return position == 0 ? SSL_CTX_use_certificate(tls, certificate)
	                     : SSL_CTX_add1_chain_cert(tls, certificate);
}

static int trust_authority(SSL_CTX *tls, X509 *certificate, size_t position)
{
	return X509_STORE_add_cert(SSL_CTX_get_cert_store(tls), certificate) &&
	       SSL_CTX_add_client_CA(tls, certificate);
}

static int load_certificates(SSL_CTX *tls, const struct config_file *file,
                             int (*use)(SSL_CTX *tls, X509 *certificate, size_t position),
                             struct error *error)
{
	AUTO(BIO_free) BIO *input = BIO_new_mem_buf(file->text, -1);

	for (size_t position = 0;; position++) {
		AUTO(X509_free) X509 *certificate = PEM_read_bio_X509(input, NULL, NULL, "");
		unsigned long reason = ERR_peek_last_error();
		if (!certificate && position > 0 && ERR_GET_REASON(reason) == PEM_R_NO_START_LINE)
			return 0;
		if (!certificate || use(tls, certificate, position) != 1)
			return fail(
				error, -EINVAL,
				"cannot use the certificates in %s (%s): give a file in PEM format",
				file->path,
				ERR_reason_error_string(ERR_peek_last_error()) ?: "unknown");
	}
}

static int load_tls(SSL_CTX *tls, const struct remote_settings *settings, struct error *error)
{
	AUTO(BIO_free) BIO *input = BIO_new_mem_buf(settings->key.text, -1);
	/* The empty passphrase keeps OpenSSL from prompting. */
	AUTO(EVP_PKEY_free) EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");

	TRY(load_certificates(tls, &settings->certificate, use_certificate, error));
	if (!key)
		return fail(error, -EINVAL,
		            "%s holds no private key: give one in PEM format, "
		            "without a passphrase",
		            settings->key.path);
	if (SSL_CTX_use_PrivateKey(tls, key) != 1 || SSL_CTX_check_private_key(tls) != 1)
		return fail(error, -EINVAL,
		            "%s is not the key of %s: give the pair that belongs "
		            "together",
		            settings->key.path, settings->certificate.path);
	if (settings->client_authority.text) {
		TRY(load_certificates(tls, &settings->client_authority, trust_authority, error));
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
