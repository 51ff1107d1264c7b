// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memfd.h"
#include "base/process.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

union fd_control {
	struct cmsghdr header;
	char space[CMSG_SPACE(CC_MAX_PASSED_FDS * sizeof(int))];
};

static int resize(int fd, size_t size)
{
	struct rlimit limit;

	/* Past this limit ftruncate() also sends SIGXFSZ, which would end the caller. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur) {
		errno = EFBIG;
		return -1;
	}
	return ftruncate(fd, size);
}

int cc_memfd_create(const char *name, size_t size)
{
	const unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	int fd, err;

	/* Linux 6.3 and later may insist on this flag, and earlier ones reject it. */
	fd = memfd_create(name, flags | MFD_NOEXEC_SEAL);
	if (fd < 0 && errno == EINVAL)
		fd = memfd_create(name, flags);
	fd = cc_fd_avoid_stdio(fd);
	if (fd < 0)
		return cc_system_error("create shared memory (memfd_create)");
	if (resize(fd, size) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)) {
		err = cc_system_error("make %zu bytes of shared memory", size);
		close(fd);
		return err;
	}
	return fd;
}

int cc_memfd_map(int fd, size_t offset, size_t size, void **base)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat file;
	void *mapped;
	int err;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) ||
	    !cc_fits(offset, size, file.st_size))
		return cc_error(-EPROTO, "a peer's shared memory is too small or not sealed");
	mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
	if (mapped == MAP_FAILED)
		return cc_system_error("map %zu bytes of shared memory", size);
	if (madvise(mapped, size, MADV_DONTFORK)) {
		err = cc_system_error("keep shared memory from forked children");
		munmap(mapped, size);
		return err;
	}
	/* A core dump would allocate every page, and hold the other ranks' data. */
	madvise(mapped, size, MADV_DONTDUMP);
	*base = mapped;
	return 0;
}

static struct msghdr fd_message(struct iovec *data, union fd_control *control, int nfds)
{
	return (struct msghdr){
		.msg_iov = data,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = CMSG_LEN(nfds * sizeof(int)),
	};
}

int cc_send_fds(int socket, const void *bytes, size_t size, const int *fds, int nfds)
{
	union fd_control control = { .space = "" };
	struct iovec data = { (void *)bytes, size };
	struct msghdr message = fd_message(&data, &control, nfds);

	control.header.cmsg_len = message.msg_controllen;
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), fds, nfds * sizeof(int));
	if (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return cc_system_error("pass shared memory to a peer");
	return 0;
}

int cc_receive_fds(int socket, void *bytes, size_t size, int *fds, int nfds, int flags)
{
	union fd_control control = { .space = "" };
	struct iovec data = { bytes, size };
	struct msghdr message = fd_message(&data, &control, nfds);
	ssize_t got = recvmsg(socket, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	int received = 0;

	if (got > 0 && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
		received = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(fds, CMSG_DATA(&control.header), received * sizeof(int));
	if (received == nfds)
		return 0;
	/* The kernel drops the descriptors that it has no room for, and only marks the message. */
	if (got >= 0)
		errno = message.msg_flags & MSG_CTRUNC ? EMFILE : ECONNRESET;
	while (received--)
		close(fds[received]);
	return cc_system_error("receive shared memory from a peer");
}
