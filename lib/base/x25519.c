// SPDX-License-Identifier: MIT
/*
 * libcrypto is loaded at run time, so that its security updates reach us and most jobs never need
 * it. A static program cannot count on loading anything, so CC_LINK_CRYPTO links it in instead.
 * Only calls that OpenSSL 1.1.1 and 3 both have are used.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/process.h"
#include "base/x25519.h"

/* clang-format off */
#define CALLS(X)			\
	X(ERR_clear_error),		\
	X(EVP_PKEY_CTX_ctrl),		\
	X(EVP_PKEY_CTX_free),		\
	X(EVP_PKEY_CTX_new),		\
	X(EVP_PKEY_CTX_new_id),		\
	X(EVP_PKEY_derive),		\
	X(EVP_PKEY_derive_init),	\
	X(EVP_PKEY_derive_set_peer),	\
	X(EVP_PKEY_free),		\
	X(EVP_PKEY_get_raw_public_key),	\
	X(EVP_PKEY_new_raw_private_key),\
	X(EVP_PKEY_new_raw_public_key),	\
	X(EVP_sha256)
/* clang-format on */

struct library {
	typeof(ERR_clear_error) *ERR_clear_error;
	typeof(EVP_PKEY_CTX_ctrl) *EVP_PKEY_CTX_ctrl;
	typeof(EVP_PKEY_CTX_free) *EVP_PKEY_CTX_free;
	typeof(EVP_PKEY_CTX_new) *EVP_PKEY_CTX_new;
	typeof(EVP_PKEY_CTX_new_id) *EVP_PKEY_CTX_new_id;
	typeof(EVP_PKEY_derive) *EVP_PKEY_derive;
	typeof(EVP_PKEY_derive_init) *EVP_PKEY_derive_init;
	typeof(EVP_PKEY_derive_set_peer) *EVP_PKEY_derive_set_peer;
	typeof(EVP_PKEY_free) *EVP_PKEY_free;
	typeof(EVP_PKEY_get_raw_public_key) *EVP_PKEY_get_raw_public_key;
	typeof(EVP_PKEY_new_raw_private_key) *EVP_PKEY_new_raw_private_key;
	typeof(EVP_PKEY_new_raw_public_key) *EVP_PKEY_new_raw_public_key;
	typeof(EVP_sha256) *EVP_sha256;
};

#ifdef CC_LINK_CRYPTO
#define ADDRESS(name) .name = (name)

static const struct library crypto = { CALLS(ADDRESS) };

static int load(void)
{
	return 0;
}
#else
#define TEXT(number) #number
#define TEXT_OF(number) TEXT(number)
#ifdef OPENSSL_SHLIB_VERSION
#define LIBRARY "libcrypto.so." TEXT_OF(OPENSSL_SHLIB_VERSION)
#else
#define LIBRARY "libcrypto.so." SHLIB_VERSION_NUMBER
#endif
#define FIND(name) .name = find(handle, #name, &lacking)

/* It is filled in once, under the process lock, which every user has since taken in load(). */
static struct library crypto;

static void *find(void *handle, const char *name, const char **lacking)
{
	void *call = dlsym(handle, name);

	if (!call)
		*lacking = name;
	return call;
}

static int explain_absence(void)
{
	/* dlopen() gives no errno, and fails as well when no descriptor is left. */
	int spare = open("/", O_PATH | O_CLOEXEC);

	if (spare < 0 && (errno == EMFILE || errno == ENFILE))
		return cc_system_error("load " LIBRARY);
	if (spare >= 0)
		close(spare);
	return cc_error(-ELIBACC,
			"the ranks need OpenSSL to agree on keys (%.200s); install it, or add its directory to LD_LIBRARY_PATH",
			dlerror());
}

static int load(void)
{
	/* It is never closed, since it leaves exit handlers and thread-specific data behind. */
	void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	const char *lacking = NULL;
	struct library found;

	if (!handle)
		return explain_absence();
	found = (struct library){ CALLS(FIND) };
	if (lacking)
		return cc_error(-ELIBACC, LIBRARY " lacks %s; OpenSSL 1.1.1 or later is needed",
				lacking);
	cc_process_lock();
	if (!crypto.EVP_sha256)
		crypto = found;
	cc_process_unlock();
	return 0;
}
#endif

/* The program may use the same libcrypto, and would take our errors for its own. */
static int fail(int err, const char *text)
{
	crypto.ERR_clear_error();
	return cc_error(err, "%s", text);
}

int cc_key_pair_make(struct cc_key_pair *pair)
{
	size_t size = sizeof(pair->public_key);
	uint8_t random[32];
	int err = load() ?: cc_random(random, sizeof(random));

	*pair = (struct cc_key_pair){};
	if (err)
		return err;
	pair->private_key =
		crypto.EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, random, sizeof(random));
	explicit_bzero(random, sizeof(random));
	if (!pair->private_key ||
	    crypto.EVP_PKEY_get_raw_public_key(pair->private_key, pair->public_key.bytes, &size) <=
		    0)
		return fail(-ELIBACC,
			    "OpenSSL cannot make an X25519 key, as in FIPS mode; meet by an address or an id instead");
	return 0;
}

void cc_key_pair_free(struct cc_key_pair *pair)
{
	if (pair->private_key)
		crypto.EVP_PKEY_free(pair->private_key);
	pair->private_key = NULL;
}

/* OpenSSL refuses a public key of small order, which would make the secret zero. */
static bool share_secret(const struct cc_key_pair *own, const struct cc_public_key *theirs,
			 struct cc_digest *secret)
{
	EVP_PKEY *peer = crypto.EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, theirs->bytes,
							    sizeof(theirs->bytes));
	EVP_PKEY_CTX *context = crypto.EVP_PKEY_CTX_new(own->private_key, NULL);
	size_t size = sizeof(*secret);
	bool done = peer && context && crypto.EVP_PKEY_derive_init(context) > 0 &&
		    crypto.EVP_PKEY_derive_set_peer(context, peer) > 0 &&
		    crypto.EVP_PKEY_derive(context, secret->bytes, &size) > 0;

	crypto.EVP_PKEY_CTX_free(context);
	crypto.EVP_PKEY_free(peer);
	return done;
}

static bool set(EVP_PKEY_CTX *context, int parameter, const void *value, size_t size)
{
	return crypto.EVP_PKEY_CTX_ctrl(context, -1, -1, parameter, size, (void *)value) > 0;
}

static bool hkdf(const struct cc_digest *salt, const struct cc_digest *secret, const void *info,
		 size_t info_size, struct cc_digest *key)
{
	EVP_PKEY_CTX *context = crypto.EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, NULL);
	size_t size = sizeof(*key);
	bool done = context && crypto.EVP_PKEY_derive_init(context) > 0 &&
		    set(context, EVP_PKEY_CTRL_HKDF_MD, crypto.EVP_sha256(), 0) &&
		    set(context, EVP_PKEY_CTRL_HKDF_SALT, salt, sizeof(*salt)) &&
		    set(context, EVP_PKEY_CTRL_HKDF_KEY, secret, sizeof(*secret)) &&
		    set(context, EVP_PKEY_CTRL_HKDF_INFO, info, info_size) &&
		    crypto.EVP_PKEY_derive(context, key->bytes, &size) > 0;

	crypto.EVP_PKEY_CTX_free(context);
	return done;
}

int cc_key_pair_derive(const struct cc_key_pair *own, const struct cc_public_key *theirs,
		       const struct cc_digest *salt, struct cc_digest *key)
{
	bool own_first = memcmp(&own->public_key, theirs, sizeof(*theirs)) < 0;
	struct cc_public_key both[2];
	struct cc_digest secret;
	int err = 0;

	both[!own_first] = own->public_key;
	both[own_first] = *theirs;
	if (!share_secret(own, theirs, &secret))
		err = fail(-EPROTO, "OpenSSL refuses another rank's public key");
	else if (!hkdf(salt, &secret, both, sizeof(both), key))
		err = fail(-ELIBACC, "OpenSSL cannot derive a key by HKDF");
	explicit_bzero(&secret, sizeof(secret));
	return err;
}
