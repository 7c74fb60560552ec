# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What the tests of named pools need besides their own source.

# Linked statically, so that the private calls and the public ones share an error.
tests/pool_api tests/pool_protocol: obj/tests/pool/fixture.o obj/helpers.a obj/internal.a
tests/pool_churn tests/pool_cm tests/pool_move tests/pool_register tests/pool_soak \
	tests/pool_visit: obj/tests/pool/fixture.o obj/helpers.a
tests/pool_soak: obj/tests/pool/soak_worker.o
tests/pool_size: obj/cmd/size.o

tests/no_driver.so: obj/tests/preload/no_driver.o
	$(call show,LD)
	$(Q)$(LINK) -shared $<

# The examples are built as a user would build them, from an installed copy. The
# guest sees that copy at another path, so the tests set LD_LIBRARY_PATH.
INSTALLED_PC := tests/installed/lib/pkgconfig/rdma-share.pc
$(INSTALLED_PC): $(LIB) $(CMD) $(PROBE) $(SHIM) $(REOPEN) $(wildcard $(S)/examples/* $(S)/include/*/*)
	$(call show,INSTALL)
	$(Q)PREFIX=/installed LIBDIR= DESTDIR="$$PWD/tests" VERSION=$(VERSION) \
		$(S)/packaging/install >/dev/null

define example
$(call show,CC)
$(Q)$(CC) -Wall -Wextra -o $@ $(1) \
	$$(PKG_CONFIG_PATH=$(<D) PKG_CONFIG_SYSROOT_DIR=tests \
	   pkg-config --cflags --libs rdma-share) -lrdmacm
endef

tests/example_%: $(INSTALLED_PC)
	$(call example,tests/installed/share/doc/rdma-share/examples/$*.c)

tests/readme.c: src/README.md
	$(Q)mkdir -p $(@D) && sed -n '/^```c$$/,/^```$$/{/^```/!p}' $< >$@

tests/readme_worker: $(INSTALLED_PC) tests/readme.c
	$(call example,tests/readme.c)

tests: tests/faulty.so tests/no_driver.so tests/readme_worker \
	$(patsubst $(S)/examples/%.c,tests/example_%,$(wildcard $(S)/examples/*.c))
