# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Included by ../build.mk. The demo and the benchmarks use the kselftests'
# helpers, so "make tests" builds them and nothing installs them.

BENCH_OBJS := $(call objects,bench)
BENCH_PROGRAMS := $(addprefix tests/rdma-share-,demo table-demo run-demo handover-demo engine bench)

tests/rdma-share-demo: $(addprefix obj/bench/,demo.o measure.o worker.o)
tests/rdma-share-table-demo: $(addprefix obj/bench/,table_demo.o measure.o worker.o)
tests/rdma-share-run-demo: $(addprefix obj/bench/,run_demo.o measure.o job.o)
tests/rdma-share-handover-demo: $(addprefix obj/bench/,handover_demo.o measure.o cm.o)
tests/rdma-share-engine: $(addprefix obj/bench/,engine.o measure.o)
tests/rdma-share-bench: $(filter-out %demo.o %engine.o,$(BENCH_OBJS))
$(BENCH_PROGRAMS): $(MODEL_CLIENT) obj/helpers.a $(LIB)
	$(call show,LD)
	$(Q)$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(USE_LIB) $(LIB_LIBS) \
		-lmnl -ljson-c -luring -lrdmacm

tests: $(BENCH_PROGRAMS)

# The hand-over demo runs these examples as its server.
tests/successor tests/acceptor: tests/%: obj/examples/%.o $(LIB)
	$(call show,LD)
	$(Q)$(LINK) $< $(USE_LIB) -lrdmacm $(LIB_LIBS)

tests/handover_calls: obj/helpers.a
tests/handover_calls: private TEST_LIBS += -lmnl
tests: tests/successor tests/acceptor
