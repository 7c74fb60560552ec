#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
exec "${BUILD:-/mnt/build/rdma}/tests/pool_cm"
