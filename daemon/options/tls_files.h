/* Certificates and keys from the config's PEM files, for the listener and for push. */
#pragma once

#include <openssl/types.h>

#include "options/config_file.h"

int tls_use_identity(SSL_CTX *tls, const struct config_file *certificate,
                     const struct config_file *key_file, struct error *error);
int tls_trust(SSL_CTX *tls, const struct config_file *authorities, struct error *error);
