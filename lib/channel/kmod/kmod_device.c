// SPDX-License-Identifier: MIT
/* The system calls on /dev/collcomm. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "channel/kmod/kmod.h"

/* For an engine to finish the piece that it is at, before the caller has its memory back. */
#define UNPIN_PATIENCE_MS 250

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
	if (!ioctl(device->fd, COLLCOMM_IOC_QUERY, offer) && offer->out_abi == COLLCOMM_ABI)
		return 0;
	cc_fd_close(device);
	if (!offer->out_abi)
		return cc_error(-ENODEV, CC_KMOD_DEVICE
				" is not collcomm's device, or ioctl() is forbidden; allow it, or reload the module");
	return cc_error(-ENODEV,
			"the module has ABI %u, and this library ABI %d; install both from one release",
			offer->out_abi, COLLCOMM_ABI);
}

int cc_kmod_call(const struct cc_kmod *kmod, unsigned long command, void *args)
{
	return ioctl(kmod->device.fd, command, args) < 0 ? -errno : 0;
}

void *cc_kmod_map(const struct cc_kmod *kmod, uint64_t offset, size_t size, bool writable)
{
	void *mapping = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
			     kmod->device.fd, offset);

	return mapping == MAP_FAILED ? NULL : mapping;
}

static size_t bytes_of_pages(struct cc_span span)
{
	return align_up((uintptr_t)span.start % getpagesize() + span.size, getpagesize());
}

int cc_kmod_pin(struct cc_transport *transport, struct cc_span span, uint32_t rights,
		uint64_t *handle, const uint8_t **mark)
{
	struct collcomm_register args = { sizeof(args), rights, (uintptr_t)span.start,
					  .length = span.size };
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
	*mark = &transport->kmod->marks[args.out_mark];
	cc_tally(transport->pinned_bytes, bytes_of_pages(span));
	cc_tally(transport->pins, 1);
	return 0;
}

void cc_kmod_unpin(struct cc_transport *transport, struct cc_span span, uint64_t handle)
{
	struct collcomm_deregister args = { sizeof(args), UNPIN_PATIENCE_MS, handle };

	cc_kmod_call(transport->kmod, COLLCOMM_IOC_DEREGISTER, &args);
	cc_tally(transport->pinned_bytes, -bytes_of_pages(span));
}

bool cc_kmod_verify(const struct cc_kmod *kmod, uint64_t handle)
{
	struct collcomm_verify args = { .size = sizeof(args), .handle = handle };

	return !cc_kmod_call(kmod, COLLCOMM_IOC_VERIFY, &args);
}
