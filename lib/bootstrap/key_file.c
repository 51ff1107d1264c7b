// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "base/settings.h"
#include "bootstrap/key_file.h"

#define KEY_BYTES 32
#define MAX_KEY_BYTES 1024
#define DRAFT_NAME_BYTES 8
/* An NFS client may remember for a while that a name did not exist. */
#define OPEN_TRIES 20
#define OPEN_PAUSE (50 * CC_MSEC)

/* A relative path would give ranks different files. The XDG specification says to ignore one. */
static const char *absolute(const char *variable)
{
	const char *value = cc_getenv(variable);

	return value && *value == '/' ? value : NULL;
}

int cc_key_file_path(char path[PATH_MAX])
{
	const char *config = absolute("XDG_CONFIG_HOME"), *home = absolute("HOME");

	if (!config && !home)
		return cc_error(-ENOKEY, "neither XDG_CONFIG_HOME nor HOME is an absolute path");
	if (snprintf(path, PATH_MAX, "%s%s/collcomm/key", config ?: home,
		     config ? "" : "/.config") >= PATH_MAX)
		return cc_error(-ENOKEY, "its path is longer than %d bytes", PATH_MAX - 1);
	return 0;
}

/* Makes the two directories that hold @path, but never the home directory itself. */
static int make_directories(const char *path)
{
	char directory[PATH_MAX];

	for (int up = 2; up; up--) {
		strcpy(directory, path);
		for (int i = 0; i < up; i++)
			*strrchr(directory, '/') = '\0';
		if (*directory && mkdir(directory, 0700) && errno != EEXIST)
			return cc_system_error("make %.150s", directory);
	}
	return 0;
}

static int write_draft(const char *draft, const char *path)
{
	uint8_t key[KEY_BYTES];
	int err = cc_random(key, sizeof(key)), fd;

	if (err)
		return err;
	fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return cc_system_error("create %.150s", path);
	/* A short write sets no errno. */
	errno = ENOSPC;
	if (TEMP_FAILURE_RETRY(write(fd, key, sizeof(key))) != sizeof(key) || fsync(fd))
		err = cc_system_error("write %.150s", path);
	close(fd);
	explicit_bzero(key, sizeof(key));
	return err;
}

/*
 * Ranks on many hosts may all do this at once. Each writes a whole file under a name of its own,
 * and link(), which is atomic on NFS too, gives the key's name to one of them. Some file systems
 * have no hard links, and most of those can rename without replacing.
 */
static int make_key_file(const char *path)
{
	char suffix[2 * DRAFT_NAME_BYTES + 1], draft[PATH_MAX + sizeof(suffix)];
	uint8_t random[DRAFT_NAME_BYTES];
	int err = cc_random(random, sizeof(random)) ?: make_directories(path);

	if (err)
		return err;
	cc_hex(suffix, random, sizeof(random));
	snprintf(draft, sizeof(draft), "%s.%s", path, suffix);
	err = write_draft(draft, path);
	if (!err && link(draft, path) && errno != EEXIST &&
	    renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) && errno != EEXIST)
		err = cc_system_error("create %.150s", path);
	unlink(draft);
	return err;
}

/* Returns a descriptor or an error. Links are followed, since mounted secrets are links. */
static int open_key_file(const char *path)
{
	for (int tries = 0;; tries++) {
		int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), err;
		struct stat name;

		if (fd >= 0)
			return fd;
		if (errno != ENOENT || tries == OPEN_TRIES)
			return cc_system_error("open %.150s", path);
		if (!lstat(path, &name) && S_ISLNK(name.st_mode))
			return cc_error(-ENOKEY, "%.150s is a link to nothing", path);
		if (tries) {
			cc_pause(OPEN_PAUSE);
			continue;
		}
		err = make_key_file(path);
		if (err)
			return err;
	}
}

static int check_privacy(int fd, const char *path)
{
	struct stat file, name;

	if (fstat(fd, &file) || lstat(path, &name))
		return cc_system_error("examine %.150s", path);
	if (!S_ISREG(file.st_mode))
		return cc_error(-ENOKEY, "%.150s is not a regular file", path);
	if (file.st_uid != geteuid())
		return cc_error(-ENOKEY, "%.150s belongs to another user, %u", path, file.st_uid);
	/* That user could choose some private file whose contents are well known. */
	if (name.st_uid && name.st_uid != geteuid())
		return cc_error(-ENOKEY, "%.150s is a link of another user, %u", path, name.st_uid);
	if (file.st_mode & 0077)
		return cc_error(-ENOKEY,
				"other users can read or write %.150s, whose mode is %04o; remove it, or chmod 600 it",
				path, file.st_mode & ALLPERMS);
	return 0;
}

static int read_key(int fd, const char *path, struct cc_digest *key)
{
	char bytes[MAX_KEY_BYTES + 1];
	ssize_t size = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof(bytes)));

	if (size < 0)
		return cc_system_error("read %.150s", path);
	if (size < KEY_BYTES || size > MAX_KEY_BYTES)
		return cc_error(-ENOKEY,
				"%.150s is too %s, since a key has %d to %d bytes; remove it, and a new one is made",
				path, size < KEY_BYTES ? "short" : "long", KEY_BYTES,
				MAX_KEY_BYTES);
	/* An editor may have ended the line in one host's copy. */
	while (size > KEY_BYTES && bytes[size - 1] && strchr(" \t\r\n", bytes[size - 1]))
		size--;
	if (!memcmp(bytes, bytes + 1, size - 1))
		return cc_error(-ENOKEY,
				"%.150s repeats one byte, and is no key; remove it, and a new one is made",
				path);
	*key = (struct cc_digest){};
	cc_digest_add_bytes(key, bytes, size);
	explicit_bzero(bytes, sizeof(bytes));
	return 0;
}

int cc_key_file_read(struct cc_digest *key)
{
	char path[PATH_MAX];
	int fd = cc_key_file_path(path) ?: open_key_file(path), err = fd;

	if (fd >= 0) {
		err = check_privacy(fd, path) ?: read_key(fd, path, key);
		close(fd);
	}
	if (!err || err == -EMFILE || err == -ENFILE || err == -ENOMEM)
		return err;
	return cc_error(-ENOKEY,
			"a job across hosts needs COLLCOMM_SECRET, the same long random text on all ranks, or one key file on all hosts, and the key file cannot be used: %s",
			cc_error_text());
}
