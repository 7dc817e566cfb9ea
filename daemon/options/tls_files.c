#include "options/tls_files.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)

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

int tls_use_identity(SSL_CTX *tls, const struct config_file *certificate,
                     const struct config_file *key_file, struct error *error)
{
	AUTO(BIO_free) BIO *input = BIO_new_mem_buf(key_file->text, -1);
	/* The empty passphrase keeps OpenSSL from prompting. */
	AUTO(EVP_PKEY_free) EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");

	TRY(load_certificates(tls, certificate, use_certificate, error));
	if (!key)
		return fail(error, -EINVAL,
		            "%s holds no private key: give one in PEM format, "
		            "without a passphrase",
		            key_file->path);
	if (SSL_CTX_use_PrivateKey(tls, key) != 1 || SSL_CTX_check_private_key(tls) != 1)
		return fail(error, -EINVAL,
		            "%s is not the key of %s: give the pair that belongs "
		            "together",
		            key_file->path, certificate->path);
	return 0;
}

int tls_trust(SSL_CTX *tls, const struct config_file *authorities, struct error *error)
{
	return load_certificates(tls, authorities, trust_authority, error);
}
