# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Included by ../build.mk. The demo and the benchmarks use the kselftests'
# helpers, so "make tests" builds them and nothing installs them.

HELPERS := src/tools/testing/selftests/rdma/lib
HELPER_OBJS := $(patsubst $(HELPERS)/%.c,obj/helpers/%.o,$(wildcard $(HELPERS)/*.c))
BENCH_OBJS := $(call objects,bench)

obj/bench/%.o: ALL_CFLAGS += -iquote $(dir $(HELPERS))

obj/helpers/%.o: $(HELPERS)/%.c $(S)/build.mk
	$(call show,CC)
	$(Q)$(CC) $(ALL_CFLAGS) -c -o $@ $<

tests/rdma-share-demo: $(addprefix obj/bench/,demo.o measure.o worker.o)
tests/rdma-share-bench: $(filter-out %/demo.o,$(BENCH_OBJS))
tests/rdma-share-demo tests/rdma-share-bench: $(HELPER_OBJS) $(LIB)
	$(call show,LD)
	$(Q)$(LINK) $(filter %.o,$^) $(USE_LIB) $(LIB_LIBS) -lmnl -ljson-c -luring

tests: tests/rdma-share-demo tests/rdma-share-bench
