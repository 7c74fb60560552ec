# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Included by ../build.mk. The demo and the benchmarks use the kselftests'
# helpers, so "make tests" builds them and nothing installs them.

BENCH_OBJS := $(call objects,bench)

obj/bench/%.o: ALL_CFLAGS += -iquote $(dir $(HELPERS))

tests/rdma-share-demo: $(addprefix obj/bench/,demo.o measure.o worker.o)
tests/rdma-share-bench: $(filter-out %/demo.o,$(BENCH_OBJS))
tests/rdma-share-demo tests/rdma-share-bench: obj/helpers.a $(LIB)
	$(call show,LD)
	$(Q)$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(USE_LIB) $(LIB_LIBS) \
		-lmnl -ljson-c -luring

tests: tests/rdma-share-demo tests/rdma-share-bench
