/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef SERVER_CONTROL_H
#define SERVER_CONTROL_H

#include "../pool/request.h"

/* Answer one request on @fd, if there is one, with the result and last error of @obey. */
void pool_control(int fd, int (*obey)(void *arg, const struct pool_request *request), void *arg);

#endif /* SERVER_CONTROL_H */
