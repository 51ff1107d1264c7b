/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM collcomm

#if !defined(COLLCOMM_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define COLLCOMM_TRACE_H

#include <linux/dmaengine.h>
#include <linux/tracepoint.h>

#include "member.h"

/* clang-format off */
/* A domain is named by its memory's inode number, as in /proc/PID/maps. */
#define collcomm_trace_domain(member) file_inode((member)->domain->memory)->i_ino

DECLARE_EVENT_CLASS(collcomm_member_class,
		    TP_PROTO(const struct collcomm_member *member),
		    TP_ARGS(member),
		    TP_STRUCT__entry(__field(unsigned long, domain)
				     __field(u32, seat)),
		    TP_fast_assign(__entry->domain = collcomm_trace_domain(member);
				   __entry->seat = member->seat;),
		    TP_printk("domain=%lu seat=%u", __entry->domain, __entry->seat));

DEFINE_EVENT(collcomm_member_class, collcomm_join,
	     TP_PROTO(const struct collcomm_member *member),
	     TP_ARGS(member));

DEFINE_EVENT(collcomm_member_class, collcomm_leave,
	     TP_PROTO(const struct collcomm_member *member),
	     TP_ARGS(member));

DECLARE_EVENT_CLASS(collcomm_window_class,
		    TP_PROTO(const struct collcomm_member *owner, u64 handle, u64 length,
			     u32 rights),
		    TP_ARGS(owner, handle, length, rights),
		    TP_STRUCT__entry(__field(unsigned long, domain)
				     __field(u64, handle)
				     __field(u64, length)
				     __field(u32, seat)
				     __field(u32, rights)),
		    TP_fast_assign(__entry->domain = collcomm_trace_domain(owner);
				   __entry->handle = handle;
				   __entry->length = length;
				   __entry->seat = owner->seat;
				   __entry->rights = rights;),
		    TP_printk("domain=%lu seat=%u handle=%#llx length=%llu rights=%#x",
			      __entry->domain, __entry->seat, __entry->handle, __entry->length,
			      __entry->rights));

DEFINE_EVENT(collcomm_window_class, collcomm_pin,
	     TP_PROTO(const struct collcomm_member *owner, u64 handle, u64 length, u32 rights),
	     TP_ARGS(owner, handle, length, rights));

DEFINE_EVENT(collcomm_window_class, collcomm_revoke,
	     TP_PROTO(const struct collcomm_member *owner, u64 handle, u64 length, u32 rights),
	     TP_ARGS(owner, handle, length, rights));

DEFINE_EVENT(collcomm_window_class, collcomm_unpin,
	     TP_PROTO(const struct collcomm_member *owner, u64 handle, u64 length, u32 rights),
	     TP_ARGS(owner, handle, length, rights));

TRACE_EVENT(collcomm_mark,
	    TP_PROTO(const struct collcomm_member *owner, u64 handle, int event),
	    TP_ARGS(owner, handle, event),
	    TP_STRUCT__entry(__field(unsigned long, domain)
			     __field(u64, handle)
			     __field(int, event)),
	    TP_fast_assign(__entry->domain = collcomm_trace_domain(owner);
			   __entry->handle = handle;
			   __entry->event = event;),
	    TP_printk("domain=%lu handle=%#llx event=%d", __entry->domain, __entry->handle,
		      __entry->event));

TRACE_EVENT(collcomm_wait,
	    TP_PROTO(const struct collcomm_member *member, const struct collcomm_await *args,
		     int result),
	    TP_ARGS(member, args, result),
	    TP_STRUCT__entry(__field(unsigned long, domain)
			     __field(u64, bell)
			     __field(u32, seat)
			     __field(u32, target)
			     __field(int, result)),
	    TP_fast_assign(__entry->domain = collcomm_trace_domain(member);
			   __entry->seat = member->seat;
			   __entry->bell = args->bell_base + args->bell;
			   __entry->target = args->target;
			   __entry->result = result;),
	    TP_printk("domain=%lu seat=%u bell=%llu target=%u result=%d", __entry->domain,
		      __entry->seat, __entry->bell, __entry->target, __entry->result));

DECLARE_EVENT_CLASS(collcomm_copy_class,
		    TP_PROTO(const struct collcomm_member *member,
			     const struct collcomm_copy *args, int result),
		    TP_ARGS(member, args, result),
		    TP_STRUCT__entry(__field(unsigned long, domain)
				     __field(u64, source)
				     __field(u64, destination)
				     __field(u64, length)
				     __field(u32, seat)
				     __field(u32, peer)
				     __field(u32, context)
				     __field(int, result)),
		    TP_fast_assign(__entry->domain = collcomm_trace_domain(member);
				   __entry->source = args->source;
				   __entry->destination = args->destination;
				   __entry->length = args->length;
				   __entry->seat = member->seat;
				   __entry->peer = args->peer;
				   __entry->context = args->context;
				   __entry->result = result;),
		    TP_printk("domain=%lu seat=%u peer=%u ctx=%u %#llx->%#llx length=%llu result=%d",
			      __entry->domain, __entry->seat, __entry->peer, __entry->context,
			      __entry->source, __entry->destination, __entry->length,
			      __entry->result));

DEFINE_EVENT(collcomm_copy_class, collcomm_copy,
	     TP_PROTO(const struct collcomm_member *member, const struct collcomm_copy *args,
		      int result),
	     TP_ARGS(member, args, result));

DEFINE_EVENT(collcomm_copy_class, collcomm_copy_done,
	     TP_PROTO(const struct collcomm_member *member, const struct collcomm_copy *args,
		      int result),
	     TP_ARGS(member, args, result));

/* The device and channel are as in /sys/class/dma/dmaDEVICEchanCHANNEL, or -1 for the CPU. */
TRACE_EVENT(collcomm_piece,
	    TP_PROTO(const struct collcomm_member *member, const struct dma_chan *chan,
		     size_t length),
	    TP_ARGS(member, chan, length),
	    TP_STRUCT__entry(__field(unsigned long, domain)
			     __field(size_t, length)
			     __field(u32, seat)
			     __field(int, device)
			     __field(int, channel)),
	    TP_fast_assign(__entry->domain = collcomm_trace_domain(member);
			   __entry->length = length;
			   __entry->seat = member->seat;
			   __entry->device = chan ? chan->device->dev_id : -1;
			   __entry->channel = chan ? chan->chan_id : -1;),
	    TP_printk("domain=%lu seat=%u device=%d channel=%d length=%zu", __entry->domain,
		      __entry->seat, __entry->device, __entry->channel, __entry->length));
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
