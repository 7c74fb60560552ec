# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Included by tools/rdma/build.mk, whose tests, demo and benchmarks use the model.

MODEL := src/tools/mlx5-model
MODEL_CLIENT := obj/model/client.o

obj/model/%.o obj/tests/%.o obj/bench/%.o: ALL_CFLAGS += -iquote $(MODEL) -iquote $(dir $(HELPERS))
obj/model/%.o: $(MODEL)/guest/%.c $(S)/build.mk
	$(compile)

bin/mlx5-model-ctl: obj/model/ctl.o $(MODEL_CLIENT) obj/helpers.a
	$(call show,LD)
	$(Q)$(LINK) $^

tests: bin/mlx5-model-ctl
