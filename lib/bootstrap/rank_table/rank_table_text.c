// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "bootstrap/rank_table/rank_table_text.h"

#define UTF8_MARK "\xef\xbb\xbf"

static int check_file(const struct stat *status)
{
	if (S_ISDIR(status->st_mode))
		return cc_error(-EINVAL, "it is a directory, not a regular file");
	if (!S_ISREG(status->st_mode))
		return cc_error(-EINVAL, "it is a pipe, socket or device, not a regular file");
	if ((size_t)status->st_size > CC_TABLE_MAX_BYTES)
		return cc_error(-EINVAL, "it has %lld bytes; the limit is %zu MiB",
				(long long)status->st_size, CC_TABLE_MAX_BYTES / CC_MIB);
	return 0;
}

static int read_bytes(struct cc_table_text *text, int fd)
{
	struct stat status;
	int err = fstat(fd, &status) ? cc_system_error("read it") : check_file(&status);

	if (err)
		return err;
	text->bytes = malloc(status.st_size + 1);
	if (!text->bytes)
		return cc_system_error("read it");
	while (text->length < (size_t)status.st_size) {
		ssize_t got = read(fd, text->bytes + text->length, status.st_size - text->length);

		if (!got)
			break;
		if (got > 0)
			text->length += got;
		else if (errno != EINTR)
			return cc_system_error("read it");
	}
	return 0;
}

static int read_file(struct cc_table_text *text, const char *path)
{
	struct stat status;
	int fd, err;

	/* Merely opening a device can set it off. */
	err = stat(path, &status) ? cc_system_error("open it") : check_file(&status);
	if (err)
		return err;
	/* The path may have become a FIFO since. */
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return cc_system_error("open it");
	err = read_bytes(text, fd);
	close(fd);
	return err;
}

static bool starts_with(const struct cc_table_text *text, const char *mark)
{
	return text->length >= strlen(mark) && !memcmp(text->bytes, mark, strlen(mark));
}

static int convert_utf16(struct cc_table_text *text)
{
	/* Two bytes become three at most. */
	size_t room = 2 * text->length, left = text->length;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	char *from = text->bytes, *utf8, *to;
	int err = 0;

	if ((intptr_t)converter == -1)
		return cc_system_error("convert it from UTF-16, so save it as UTF-8");
	utf8 = malloc(room);
	to = utf8;
	if (!utf8)
		err = cc_system_error("convert it from UTF-16");
	else if (iconv(converter, &from, &left, &to, &room) == (size_t)-1)
		err = cc_error(-EINVAL, "byte %zu: not valid UTF-16", text->length - left);
	iconv_close(converter);
	free(text->bytes);
	text->bytes = utf8;
	text->length = to - utf8;
	return err;
}

int cc_table_decode_text(struct cc_table_text *text)
{
	const char *nul;
	int err = 0;

	if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
		err = convert_utf16(text);
	if (err)
		return err;
	if (starts_with(text, UTF8_MARK)) {
		text->length -= strlen(UTF8_MARK);
		memmove(text->bytes, text->bytes + strlen(UTF8_MARK), text->length);
	}
	if (!text->length)
		return cc_error(-EINVAL, "it is empty");
	nul = memchr(text->bytes, 0, text->length);
	if (nul)
		return cc_error(-EINVAL,
				"byte %td: a NUL; save it as UTF-8, or as UTF-16 with a byte-order mark",
				nul - text->bytes);
	return 0;
}

int cc_table_load_text(struct cc_table_text *text, const char *path)
{
	int err;

	*text = (struct cc_table_text){};
	err = read_file(text, path);
	text->file_bytes = text->length;
	return err ?: cc_table_decode_text(text);
}
