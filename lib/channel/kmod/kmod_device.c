// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "channel/kmod/kmod_device.h"

/* An engine gets this long to finish its pieces or be stopped. Only a stuck one uses it up. */
#define ENGINE_PATIENCE_MS 2000
#define NEEDED_FEATURES                                                              \
	(COLLCOMM_FEATURE_FOLLOW | COLLCOMM_FEATURE_INNER | COLLCOMM_FEATURE_DRAIN | \
	 COLLCOMM_FEATURE_LARGE)

static int explain_open_error(int err)
{
	if (err == ENOENT && !access("/sys/module/collcomm", F_OK))
		return cc_error(-ENODEV, "the module is loaded, but there is no " CC_KMOD_DEVICE
					 " here; give the container --device " CC_KMOD_DEVICE);
	if (err == ENOENT || err == ENODEV || err == ENXIO)
		return cc_error(-ENODEV,
				"the module is not loaded; as root, install collcomm-dkms or run make modules_install admin_install, and modprobe collcomm");
	if (err == EACCES)
		return cc_error(-EACCES,
				"this user may not open " CC_KMOD_DEVICE
				"; as root, run make admin_install and usermod -aG collcomm USER, and log in again");
	if (err == EPERM)
		return cc_error(-EPERM, "the container forbids " CC_KMOD_DEVICE
					"; give it --device " CC_KMOD_DEVICE);
	errno = err;
	return cc_system_error("open " CC_KMOD_DEVICE);
}

int cc_kmod_find_device(void)
{
	return access(CC_KMOD_DEVICE, F_OK) && errno == ENOENT ? explain_open_error(errno) : 0;
}

int cc_kmod_open_device(struct cc_fd *device, struct collcomm_query *offer)
{
	int err = 0;

	cc_process_lock();
	if (cc_fd_adopt(device, TEMP_FAILURE_RETRY(open(CC_KMOD_DEVICE, O_RDWR | O_CLOEXEC))) < 0)
		err = errno;
	cc_process_unlock();
	if (err)
		return explain_open_error(err);
	*offer = (struct collcomm_query){ .size = sizeof(*offer) };
	if (!ioctl(device->fd, COLLCOMM_IOC_QUERY, offer) && offer->out_abi == COLLCOMM_ABI &&
	    !(NEEDED_FEATURES & ~offer->out_features))
		return 0;
	cc_fd_close(device);
	if (offer->out_abi == COLLCOMM_ABI)
		return cc_error(-ENODEV,
				"the loaded module is older than this library; install both from one release, and reload the module");
	if (!offer->out_abi)
		return cc_error(-ENODEV, CC_KMOD_DEVICE
				" is not collcomm's device, or ioctl() is forbidden; allow it, or reload the module");
	return cc_error(-ENODEV,
			"the module has ABI %u, and this library ABI %d; install both from one release",
			offer->out_abi, COLLCOMM_ABI);
}

int cc_kmod_call(const struct cc_kmod *kmod, unsigned long command, void *args)
{
	return ioctl(kmod->domain->device.fd, command, args) < 0 ? -errno : 0;
}

void *cc_kmod_map(const struct cc_kmod *kmod, uint64_t offset, size_t size, bool writable)
{
	void *mapping = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
			     kmod->domain->device.fd, offset);

	return mapping == MAP_FAILED ? NULL : mapping;
}

static size_t bytes_of_pages(struct cc_span span)
{
	return align_up((uintptr_t)span.start % getpagesize() + span.size, getpagesize());
}

int cc_kmod_pin(struct cc_transport *transport, struct cc_span span, uint32_t rights,
		uint64_t *handle, uint32_t *mark)
{
	struct collcomm_register args = { sizeof(args), rights, (uintptr_t)span.start,
					  .length = span.size,
					  .flags = COLLCOMM_REGISTER_INNER |
						   COLLCOMM_REGISTER_IGNORE_PROTECTION };
	int err = cc_kmod_call(transport->kmod, COLLCOMM_IOC_REGISTER, &args);
	char reason[64];

	if (err) {
		cc_debug("rank %u: %zu bytes cannot be pinned, and are staged: %s", transport->rank,
			 span.size,
			 err == -EDQUOT ? "that would pass RLIMIT_MEMLOCK (ulimit -l)" :
			 err == -EFAULT ? "they are read-only, or a file's" :
					  strerror_r(-err, reason, sizeof(reason)));
		return err;
	}
	*handle = args.out_handle;
	*mark = args.out_mark;
	cc_tally(transport->pinned_bytes, bytes_of_pages(span));
	cc_tally(transport->pins, 1);
	return 0;
}

bool cc_kmod_claim_engines(struct cc_kmod *kmod)
{
	const void *user = NULL;

	/* Pairs with the exchange in cc_kmod_yield_engines(). */
	return READ_ONCE(kmod->domain->engine_user) == kmod ||
	       try_cmpxchg(&kmod->domain->engine_user, &user, kmod);
}

void cc_kmod_yield_engines(struct cc_kmod *kmod)
{
	const void *user = kmod;

	if (!kmod->unended_copies && !kmod->engine_holds)
		try_cmpxchg(&kmod->domain->engine_user, &user, NULL);
}

static bool drain_within(struct cc_kmod *kmod, uint32_t timeout_ms)
{
	struct collcomm_drain args = { sizeof(args), timeout_ms };

	kmod->engine_holds = !cc_kmod_claim_engines(kmod) ||
			     cc_kmod_call(kmod, COLLCOMM_IOC_DRAIN, &args);
	cc_kmod_yield_engines(kmod);
	return !kmod->engine_holds;
}

bool cc_kmod_drain(struct cc_kmod *kmod)
{
	return drain_within(kmod, ENGINE_PATIENCE_MS);
}

/* Draining cancels copies, but an engine holds memory only in a communicator that has ended. */
bool cc_kmod_engine_holds(struct cc_transport *transport)
{
	return transport->kmod->engine_holds && !drain_within(transport->kmod, 0);
}

void cc_kmod_unpin(struct cc_transport *transport, struct cc_span span, uint64_t handle)
{
	/* An engine that is known to be stuck is not waited for again with each buffer. */
	uint32_t patience = cc_kmod_engine_holds(transport) ? 0 : ENGINE_PATIENCE_MS;
	struct collcomm_deregister args = { sizeof(args), patience, handle };

	if (ioctl(transport->kmod->domain->device.fd, COLLCOMM_IOC_DEREGISTER, &args) > 0)
		transport->kmod->engine_holds = true;
	cc_tally(transport->pinned_bytes, -bytes_of_pages(span));
}

bool cc_kmod_verify(struct cc_transport *transport, uint64_t handle)
{
	struct collcomm_verify args = { .size = sizeof(args), .handle = handle };

	return !cc_kmod_call(transport->kmod, COLLCOMM_IOC_VERIFY, &args);
}

const uint8_t *cc_kmod_mark(const struct cc_transport *transport, unsigned int rank, uint32_t mark)
{
	return transport->kmod->domain->marks +
	       (size_t)cc_seat_number(transport, rank) * getpagesize() +
	       mark % COLLCOMM_LIMIT_WINDOWS;
}

int cc_kmod_access(struct cc_transport *transport, uint64_t handle, size_t offset,
		   struct cc_span buffer, bool writes)
{
	struct collcomm_access args = { sizeof(args), .handle = handle, .offset = offset,
					.buffer = (uintptr_t)buffer.start, .length = buffer.size };

	return cc_kmod_call(transport->kmod, writes ? COLLCOMM_IOC_WRITE : COLLCOMM_IOC_READ,
			    &args);
}
