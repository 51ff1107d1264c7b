// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef SYS_close_range
#include <linux/close_range.h>
#endif

#include "base/error.h"
#include "base/process.h"

uint64_t cc_process_token;

static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(fd_list, cc_fd) private_fds;
/* The numbers in a thread's own table mean something else to a child of another thread. */
static __thread struct fd_list own_table_fds;
static __thread bool has_own_table;
static int fork_handler_status;

void cc_process_lock(void)
{
	pthread_mutex_lock(&process_lock);
}

void cc_process_unlock(void)
{
	pthread_mutex_unlock(&process_lock);
}

int cc_fd_avoid_stdio(int fd)
{
	int moved;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	if (moved < 0)
		errno = EMFILE;
	return moved;
}

int cc_fd_adopt(struct cc_fd *owner, int fd)
{
	owner->fd = cc_fd_avoid_stdio(fd);
	if (owner->fd >= 0)
		LIST_INSERT_HEAD(has_own_table ? &own_table_fds : &private_fds, owner, link);
	return owner->fd;
}

void cc_fd_close_locked(struct cc_fd *owner)
{
	if (owner->fd < 0)
		return;
	LIST_REMOVE(owner, link);
	close(owner->fd);
	owner->fd = -1;
}

void cc_fd_close(struct cc_fd *owner)
{
	cc_process_lock();
	cc_fd_close_locked(owner);
	cc_process_unlock();
}

void cc_fd_move(struct cc_fd *to, struct cc_fd *from)
{
	cc_process_lock();
	LIST_REMOVE(from, link);
	cc_fd_adopt(to, from->fd);
	from->fd = -1;
	cc_process_unlock();
}

bool cc_fd_leave_table(void)
{
#ifdef SYS_close_range
	/* Unlike unshare(), this is allowed in containers, and never copies what it closes. */
	has_own_table = !syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
#endif
	return has_own_table;
}

static void enter_child(void)
{
	while (!LIST_EMPTY(&private_fds))
		cc_fd_close_locked(LIST_FIRST(&private_fds));
	cc_process_token = 0;
	cc_process_unlock();
}

/* At load, because a fork must never find the lock taken and the handlers missing. */
static void __attribute__((constructor)) watch_forks(void)
{
	fork_handler_status = pthread_atfork(cc_process_lock, cc_process_unlock, enter_child);
}

bool cc_is_under_seccomp(void)
{
	int mode = prctl(PR_GET_SECCOMP);

	/* A kernel without seccomp gives EINVAL. Any other error is a filter's. */
	return mode > 0 || (mode < 0 && errno != EINVAL);
}

int cc_random(void *bytes, size_t size)
{
	ssize_t got;
	int fd;

	if (TEMP_FAILURE_RETRY(getrandom(bytes, size, 0)) == (ssize_t)size)
		return 0;
	/* Old seccomp profiles deny getrandom(). */
	fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return cc_system_error("get random bytes");
	got = read(fd, bytes, size);
	close(fd);
	return got == (ssize_t)size ? 0 : cc_error(-EIO, "cannot read /dev/urandom");
}

/*
 * dlclose() must not unmap code that our threads run. A linker flag would not cover a plug-in that
 * has the static library in it.
 */
static void stay_loaded(void)
{
	static bool staying;
	struct link_map *object;
	Dl_info unused;

	if (__atomic_exchange_n(&staying, true, __ATOMIC_RELAXED))
		return;
	/* The program itself has no name, and is never unloaded. */
	if (dladdr1(&staying, &unused, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name)
		dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

int cc_process_init(void)
{
	uint64_t token;
	int err = 0;

	if (fork_handler_status)
		return cc_error(-ENOMEM, "no memory was left to register fork handlers");
	stay_loaded();
	cc_process_lock();
	if (!cc_process_token) {
		err = cc_random(&token, sizeof(token));
		if (!err)
			cc_process_token = token | 1;
	}
	cc_process_unlock();
	return err;
}
