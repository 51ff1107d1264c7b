// SPDX-License-Identifier: MIT
/* These calls link 25 KB of libcrypto.a. Their EVP successors link all of it, and read files. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "base/digest.h"

void cc_digest_add_bytes(struct cc_digest *digest, const void *data, size_t size)
{
	SHA256_CTX sha;

	SHA256_Init(&sha);
	SHA256_Update(&sha, digest->bytes, sizeof(digest->bytes));
	SHA256_Update(&sha, data, size);
	SHA256_Final(digest->bytes, &sha);
}

void cc_digest_add(struct cc_digest *digest, const char *text)
{
	cc_digest_add_bytes(digest, text ?: "", text ? strlen(text) : 0);
}

static struct cc_digest hash_keyed(const struct cc_digest *key, uint8_t pad, const void *data,
				   size_t size)
{
	uint8_t block[SHA256_CBLOCK];
	struct cc_digest hash;
	SHA256_CTX sha;

	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = pad ^ (i < sizeof(key->bytes) ? key->bytes[i] : 0);
	SHA256_Init(&sha);
	SHA256_Update(&sha, block, sizeof(block));
	SHA256_Update(&sha, data, size);
	SHA256_Final(hash.bytes, &sha);
	return hash;
}

/* RFC 2104, by hand: OpenSSL's own HMAC is among the calls that link all of it. */
struct cc_digest cc_digest_sign(const struct cc_digest *key, const void *data, size_t size)
{
	struct cc_digest inner = hash_keyed(key, 0x36, data, size);

	return hash_keyed(key, 0x5c, &inner, sizeof(inner));
}

void cc_digest_xor(struct cc_digest *sum, const struct cc_digest *term)
{
	for (size_t i = 0; i < sizeof(sum->bytes); i++)
		sum->bytes[i] ^= term->bytes[i];
}

bool cc_digest_equal(const struct cc_digest *a, const struct cc_digest *b)
{
	return !CRYPTO_memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

void cc_hex(char *text, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sprintf(text + 2 * i, "%02x", bytes[i]);
}
