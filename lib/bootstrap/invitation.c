// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <string.h>

#include "bootstrap/bootstrap.h"
#include "bootstrap/invitation.h"
#include "bootstrap/launchers/launcher_channel.h"

/* What rank 0 publishes. */
struct published {
	int32_t status;
	struct cc_public_key key;
	uint16_t port;
	uint8_t addresses[CC_MAX_PACKED_BYTES];
};

_Static_assert(sizeof(struct published) <= CC_LAUNCHER_BYTES, "the launcher passes no more");

static int find_addresses(struct published *published)
{
	struct cc_rendezvous_address here = {};
	int err = cc_root_here(&here);

	published->port = here.addresses.port;
	cc_pack_addresses(&here.addresses, published->addresses, sizeof(published->addresses));
	return err;
}

static int derive_keys(struct cc_invitation *invitation, const struct cc_key_pair *pair,
		       const struct cc_launcher_data *data, bool is_root)
{
	static const struct cc_public_key none;
	struct cc_digest salt = {};
	int err = 0;

	cc_digest_add_bytes(&salt, data->invitation, data->size);
	invitation->nkeys = is_root ? data->nranks : 1;
	for (unsigned int peer = 0; !err && peer < invitation->nkeys; peer++) {
		const struct cc_public_key *key = peer ? &data->gathered[peer] :
							 &invitation->roots_key;

		/* That rank could make no key, and will not come. The root tells those that do. */
		if (!memcmp(key, &none, sizeof(none)) && peer) {
			invitation->keyless = peer;
			err = cc_random(&invitation->keys[peer], sizeof(invitation->keys[peer]));
		} else {
			err = cc_key_pair_derive(pair, key, &salt, &invitation->keys[peer]);
		}
	}
	return err;
}

/* A rank that has failed with @status still does its part. */
static int ask_launcher(struct cc_invitation *invitation, const struct cc_key_pair *pair,
			int status, const struct cc_launch *launch, int timeout_ms)
{
	struct cc_launcher_data data = { launch->nranks, sizeof(struct published),
					 .own = pair->public_key };
	struct cc_saved_error cause;
	struct published published;
	int err;

	memset(&published, 0, sizeof(published));
	if (!status && !launch->rank)
		status = find_addresses(&published);
	cause = cc_save_error();
	published.status = status;
	published.key = pair->public_key;
	memcpy(data.invitation, &published, sizeof(published));
	err = cc_launcher_exchange(&data, timeout_ms);
	if (status && err != -ENOENT)
		return cc_error(status, "%s", cause.text);
	if (err)
		return err;
	memcpy(&published, data.invitation, sizeof(published));
	if (published.status)
		return cc_explain_peers_failure(0, published.status);
	if (!cc_unpack_addresses(&invitation->addresses, published.addresses,
				 sizeof(published.addresses)))
		return cc_error(-EPROTO, "the launcher passed on something that makes no sense");
	invitation->addresses.port = published.port;
	invitation->roots_key = published.key;
	return derive_keys(invitation, pair, &data, !launch->rank);
}

int cc_get_invitation(const struct cc_invitation **invitation, const struct cc_launch *launch,
		      int timeout_ms)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct cc_invitation kept;
	static bool has_one;
	int err = 0;

	pthread_mutex_lock(&lock);
	if (!has_one) {
		struct cc_key_pair pair;

		err = ask_launcher(&kept, &pair, cc_key_pair_make(&pair), launch, timeout_ms);
		cc_key_pair_free(&pair);
	}
	has_one = !err;
	pthread_mutex_unlock(&lock);
	*invitation = &kept;
	return err;
}
