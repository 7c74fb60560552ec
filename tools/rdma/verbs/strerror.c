// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <string.h>
#include <rdma-share/verbs.h>

#include "modules.h"

const char *rdma_share_strerror(int err)
{
	switch (err) {
	case EPROTONOSUPPORT:
		return why_kernel_cannot_share();
	case EOPNOTSUPP:
		return why_driver_cannot_share("the driver has not opted in to that, or the memory is not ordinary pinned memory; mlx5, rxe and siw can share");
	case EBADF:
		return "the fd is not an export fd, a context, or a regular file open read-write";
	case ENOENT:
		return "no such handle in that context";
	case EINVAL:
		return "wrong object type, PD or queue size, or a bad range, IOVA or access flag";
	case EXDEV:
		return "the object belongs to another RDMA device";
	case EPERM:
		return "the PD is not shareable, the MR is a view, or a CQ was not exported";
	case EACCES:
		return "the grant or the MR does not allow that";
	case ENOMEM:
		return "out of memory, or over the memlock limit (ulimit -l)";
	case EAGAIN:
		return "over the rdma cgroup's hca_object limit";
	case EBUSY:
		return "the PD handle has objects, the queue has an owner, or the blank is used";
	case EFAULT:
		return "the range is not all in shared mappings that allow that access";
	case ESTALE:
		return "other pages than the MR's are mapped there";
	case EKEYREVOKED:
		return "the grant was revoked";
	case EIO:
		return "the RDMA device was removed";
	default:
		return strerror(err);
	}
}
