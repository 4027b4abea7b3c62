# A thin layer over CMake. Each target first installs what this machine lacks, and says so.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600

MAKEFLAGS += --no-print-directory
.PHONY: all demo test test-gpu test-vm fuzz bench lint install packages clean

build = cmake -B $(1) $(CMAKE_FLAGS) $(2) --log-level=NOTICE && cmake --build $(1) --parallel $(JOBS)

all:
	@scripts/setup build
	cmake -B build $(CMAKE_FLAGS)
	cmake --build build --parallel $(JOBS)

demo:
	@scripts/setup build
	$(call build,build) --target keel example_mandelbrot
	build/keel devices
	build/keel run examples/saxpy.wgsl x=iota:4 y=10,20,30,40 a=2 --threads 4 --print y
	build/keel run examples/saxpy.wgsl x=iota:1000000 y=random:1000000 a=2 --threads 1000000 \
	    --save y=build/out.npy
	build/examples/mandelbrot examples/mandelbrot.wgsl build/mandelbrot.ppm

test:
	@scripts/setup test
	$(call build,build)
	$(call build,build/asan,-DKEEL_SANITIZE=ON)
	@PATH="$$(scripts/setup path)" tests/run.py --plain build --sanitized build/asan

test-gpu:
	@scripts/setup test-gpu
	$(call build,build)
	@PATH="$$(scripts/setup path)" tests/run.py --plain build --device $${KEEL_TEST_DEVICE:-nv:0}

test-vm:
	@scripts/setup test-vm
	$(call build,build) --target installed_parts
	tests/vm/run.py

fuzz:
	@scripts/setup fuzz
	$(call build,build) --target keel keel-fuzz
	$(call build,build/fuzz,-DCMAKE_C_COMPILER=clang -DKEEL_SANITIZE=ON -DKEEL_LIBFUZZER=ON) \
	    --target keel-fuzz-parsers keel-fuzz-requests
	tests/fuzz/parsers.py --seconds $(FUZZ_SECONDS)

bench:
	@scripts/setup build
	$(call build,build) --target bench keel-qcd
	build/bench/keel-bench --small rehearsal melt
	build/bench/keel-bench --save build
	PYTHONPATH=build/python bench/python.py
	if build/keel route --device gpu >/dev/null; then build/keel-qcd bench --device gpu; fi

lint:
	@scripts/setup lint
	cmake -B build $(CMAKE_FLAGS) --log-level=NOTICE
	@PATH="$$(scripts/setup path)" scripts/lint

install:
	@scripts/setup build
	$(call build,build) --target installed_parts
	DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ] && [ "$(filter /usr /usr/local,$(PREFIX))" ]; then ldconfig; fi

packages:
	@scripts/setup packages
	$(call build,build) --target installed_parts
	cd build && cpack -B packages

clean:
	rm -rf build
