// SPDX-License-Identifier: GPL-2.0
/* An i386 program that makes every call. Its exit status is the step that failed, or 0. */
#include <asm/unistd_32.h>
#include <linux/collcomm.h>
#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/mman.h>

static char from[10000], to[10000];
static long device, step;

static long system_call(long number, long a, long b, long c)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
	return number;
}

static void require(int condition)
{
	step++;
	if (!condition)
		system_call(__NR_exit, step, 0, 0);
}

static long call(long command, void *args)
{
	return system_call(__NR_ioctl, device, command, (long)args);
}

static __u64 register_window(char *memory)
{
	static struct collcomm_register args = { .size = sizeof(args), .length = sizeof(from) };

	args.address = (unsigned long)memory;
	require(!call(COLLCOMM_IOC_REGISTER, &args));
	return args.out_handle;
}

static char *map(__u64 offset)
{
	long args[] = { 0, 8192, PROT_READ, MAP_SHARED, device, (long)offset };
	unsigned long address = system_call(__NR_mmap, (long)args, 0, 0);

	require(address < -4096UL);
	return (char *)address; /* NOLINT(performance-no-int-to-ptr): a system call's result */
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
	static struct collcomm_query query = { .size = sizeof(query) };
	static struct collcomm_create create = { sizeof(create), .seats = 2, .memory_bytes = 8192 };
	static struct collcomm_join join = { sizeof(join), .seat = 1 };
	static struct collcomm_copy copy = { sizeof(copy), COLLCOMM_COPY_RING,
					     .length = sizeof(from), .bell = 8,
					     .timeout_ms = 60000 };
	static struct collcomm_await await = { sizeof(await), 8, 1, .timeout_ns = 0 };
	static struct collcomm_wake wake = { sizeof(wake), 1 };
	static struct collcomm_verify verify = { .size = sizeof(verify) };
	static struct collcomm_deregister end = { .size = sizeof(end) };

	device = system_call(__NR_open, (long)"/dev/collcomm", O_RDWR, 0);
	require(!call(COLLCOMM_IOC_QUERY, &query) && query.out_abi == COLLCOMM_ABI);
	require(!call(COLLCOMM_IOC_CREATE, &create));
	join.key[0] = create.out_key[0];
	join.key[1] = create.out_key[1];
	device = system_call(__NR_open, (long)"/dev/collcomm", O_RDWR, 0);
	require(!call(COLLCOMM_IOC_JOIN, &join) && join.out_memory_bytes == 8192);
	from[0] = 7;
	from[sizeof(from) - 1] = 9;
	copy.source = register_window(from);
	copy.destination = register_window(to);
	require(call(COLLCOMM_IOC_WAIT, &await) == -ETIMEDOUT);
	require(!call(COLLCOMM_IOC_COPY, &copy) && to[0] == 7 && to[sizeof(to) - 1] == 9);
	require(!call(COLLCOMM_IOC_WAIT, &await) && map(COLLCOMM_MAP_MEMORY)[8] == 1);
	require(!call(COLLCOMM_IOC_ARM, &await) && !call(COLLCOMM_IOC_WAKE, &wake));
	require(map(copy.destination)[(unsigned long)to % 4096] == 7);
	verify.handle = copy.source;
	end.handle = copy.source;
	require(!call(COLLCOMM_IOC_VERIFY, &verify) && !call(COLLCOMM_IOC_DEREGISTER, &end));
	require(call(COLLCOMM_IOC_DEREGISTER, &end) == -ENOENT);
	system_call(__NR_exit, 0, 0, 0);
}
