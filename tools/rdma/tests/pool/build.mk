# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What the tests of named pools need besides their own source.

POOL_TESTS := tests/pool_api tests/pool_protocol
SELFTEST_LIB := src/tools/testing/selftests/rdma/lib

obj/selftests/%.o: $(SELFTEST_LIB)/%.c $(S)/build.mk
	$(call show,CC)
	$(Q)$(CC) $(ALL_CFLAGS) -c -o $@ $<

# Linked statically, so that the private calls and the public ones share an error.
$(POOL_TESTS): obj/tests/pool/fixture.o \
	$(patsubst %,obj/selftests/%.o,conn dev iwcm nldev peer proc mem util) obj/internal.a
$(POOL_TESTS): private TEST_LIBS += -lmnl
tests/pool_size: obj/cmd/size.o

tests: tests/no_driver.so
tests/no_driver.so: obj/tests/preload/no_driver.o
	$(call show,LD)
	$(Q)$(LINK) -shared $<
