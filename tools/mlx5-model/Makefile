# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
#   make -f this/Makefile LINUX=KERNEL_TREE
#
# builds the model in the current directory, with that tree's command layouts.

S := $(dir $(lastword $(MAKEFILE_LIST)))
VPATH := $(S)

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Wno-missing-field-initializers -MMD -MP
override CPPFLAGS += -D_GNU_SOURCE -isystem $(LINUX)/include/linux/mlx5

OBJECTS := $(patsubst $(S)%.c,%.o,$(wildcard $(S)*.c))

mlx5-model: $(OBJECTS)
	$(LINK.c) -o $@ $^

-include $(OBJECTS:.o=.d)
