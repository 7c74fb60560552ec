# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Included by ../build.mk. The demo and the benchmarks use the kselftests'
# helpers, so "make tests" builds them and nothing installs them.

BENCH_OBJS := $(call objects,bench)
BENCH_PROGRAMS := $(addprefix tests/rdma-share-,demo table-demo run-demo engine bench)

tests/rdma-share-demo: $(addprefix obj/bench/,demo.o measure.o worker.o)
tests/rdma-share-table-demo: $(addprefix obj/bench/,table_demo.o measure.o worker.o)
tests/rdma-share-run-demo: $(addprefix obj/bench/,run_demo.o measure.o job.o)
tests/rdma-share-engine: $(addprefix obj/bench/,engine.o measure.o)
tests/rdma-share-bench: $(filter-out %demo.o %engine.o,$(BENCH_OBJS))
$(BENCH_PROGRAMS): $(MODEL_CLIENT) obj/helpers.a $(LIB)
	$(call show,LD)
	$(Q)$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(USE_LIB) $(LIB_LIBS) \
		-lmnl -ljson-c -luring

tests: $(BENCH_PROGRAMS)
