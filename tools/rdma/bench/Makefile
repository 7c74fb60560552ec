# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Included by ../build.mk. The demo and the benchmarks use the kselftests'
# helpers, so "make tests" builds them and nothing installs them.

BENCH_OBJS := $(call objects,bench)
BENCH_PROGRAMS := $(addprefix tests/rdma-share-,demo pins-demo pods-demo table-demo \
	handover-demo bench)

tests/rdma-share-demo: $(addprefix obj/bench/,demo.o measure.o worker.o)
tests/rdma-share-table-demo: $(addprefix obj/bench/,table_demo.o measure.o worker.o)
tests/rdma-share-pins-demo: $(addprefix obj/bench/,pins_demo.o measure.o job.o)
tests/rdma-share-pods-demo: $(addprefix obj/bench/,pods_demo.o measure.o job.o)
tests/rdma-share-handover-demo: $(addprefix obj/bench/,handover_demo.o measure.o cm.o)
tests/rdma-share-bench: $(filter-out %demo.o %engine.o,$(BENCH_OBJS)) obj/cmd/size.o
$(BENCH_PROGRAMS): $(MODEL_CLIENT) obj/helpers.a $(LIB)
	$(call show,LD)
	$(Q)$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(USE_LIB) $(LIB_LIBS) \
		-lmnl -ljson-c -luring -lrdmacm

tests/rdma-share-engine: obj/bench/engine.o
	$(call show,LD)
	$(Q)$(LINK) $< -libverbs

tests: $(BENCH_PROGRAMS) tests/rdma-share-engine

# The hand-over demo runs these examples as its server.
tests/successor tests/acceptor: tests/%: obj/examples/%.o $(LIB)
	$(call show,LD)
	$(Q)$(LINK) $< $(USE_LIB) -lrdmacm $(LIB_LIBS)

tests/handover_calls: obj/helpers.a
tests/handover_calls: private TEST_LIBS += -lmnl
tests: tests/successor tests/acceptor
