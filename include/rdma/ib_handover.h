/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What a driver provides to let its CQs and QPs pass from one uverbs context to
 * another. See Documentation/infiniband/user_handover.rst.
 */
#ifndef IB_HANDOVER_H
#define IB_HANDOVER_H

#include <rdma/ib_verbs.h>

/**
 * struct ib_handover_ops - A driver's opt-in to hand-over
 * @describe_qp: Fill in the cap and sq_sig_type that would create a QP with
 *	rings of the same layout.
 * @export_qp: Optional. The QP has been exported. An RCU grace period passes
 *	between this and the first call of @park_qp.
 * @park_cq: The CQ's context may now end. Keep the CQ running, on the ring that
 *	it has, and let go of all that is the context's.
 * @park_qp: The same for a QP.
 * @adopt_cq: Move the completions that were not polled into the ring of a blank
 *	CQ, where a provider that has just mapped it will look for them, and use
 *	that ring from now on. The blank has the same cqe, and no QP. Return
 *	-EBUSY, with nothing changed, if it is armed or has been used.
 * @adopt_qp: The same for the work requests of a QP, and start sending them.
 *	The blank has the same PD, CQs and description.
 *
 * The QPs are RC, and have no SRQ. A previous owner may still write to the rings
 * that it mapped, at any time.
 *
 * The core destroys a blank that has given its rings away, and an object that is
 * parked when its last holder leaves, with a NULL udata. Neither may fail, and
 * destroying a blank must add nothing to any CQ.
 */
struct ib_handover_ops {
	void (*describe_qp)(struct ib_qp *qp, struct ib_qp_init_attr *attr);
	void (*export_qp)(struct ib_qp *qp);
	void (*park_cq)(struct ib_cq *cq);
	void (*park_qp)(struct ib_qp *qp);
	int (*adopt_cq)(struct ib_cq *cq, struct ib_cq *blank);
	int (*adopt_qp)(struct ib_qp *qp, struct ib_qp *blank);
};

#endif /* IB_HANDOVER_H */
