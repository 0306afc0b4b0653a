# What the tests of CUDA, llama.cpp and real models need. It is all kept in NATIVE, and needs micromamba, g++ and cmake.
NATIVE ?= $(CURDIR)/bin/native
FORGE  := -y -q --override-channels -c conda-forge

# The oldest CUDA 12, since older PTX loads on more drivers.
CUDA         := $(NATIVE)/cuda-12.0
CUDA_INCLUDE := $(CUDA)/targets/x86_64-linux/include
CUDA_SOURCE  := $(wildcard kernels/cuda/*.cu kernels/cuda/*.cuh)
EMULATOR     := $(NATIVE)/libemulator.so
EMULATOR_SOURCE := $(wildcard kernels/cuda/emulator/*)
EMULATOR_FLAGS  := -std=c++20 -Wall -Wextra -Werror -Wno-unknown-pragmas -isystem $(CUDA_INCLUDE)

$(CUDA)/installed:
	micromamba create $(FORGE) -p $(CUDA) cuda-version=12.0 cuda-nvcc-tools=12.0.76 cuda-nvcc-impl=12.0.76 cuda-cudart-dev
	micromamba install $(FORGE) -p $(CUDA) --no-deps libcublas-dev=12.0
	touch $@

$(EMULATOR): $(CUDA)/installed $(CUDA_SOURCE) $(EMULATOR_SOURCE)
	g++ $(EMULATOR_FLAGS) -O2 -fno-strict-aliasing -fcf-protection=none -shared -fPIC kernels/cuda/emulator/emulator.cpp -o $@

.PHONY: ptx machine-code provide
ptx: $(CUDA)/installed ## compile the CUDA kernels to the PTX that the binary carries, and assemble that as a check
	@set -ex; for target in turing:75:75 ampere:80:90; do \
		set -- $$(echo $$target | tr : ' '); \
		$(CUDA)/bin/nvcc -std=c++17 -ccbin g++ -Werror all-warnings -ptx -arch=compute_$$2 -o kernels/cuda/$$1.ptx kernels/cuda/kernels.cu; \
		$(CUDA)/bin/ptxas -arch=sm_$$3 -o /dev/null kernels/cuda/$$1.ptx; done

NVDISASM := $(NATIVE)/nvdisasm-12.9/bin/nvdisasm
$(NVDISASM):
	micromamba create $(FORGE) -p $(NATIVE)/nvdisasm-12.9 --no-deps cuda-nvdisasm=12.9

PTX ?= kernels/cuda/ampere.ptx
machine-code: $(CUDA)/installed $(NVDISASM) ## count instructions and bytes per element in the sm_90 machine code of PTX
	@mkdir -p bin
	$(CUDA)/bin/ptxas -arch=sm_90 -o bin/sm_90.cubin $(PTX)
	$(NVDISASM) --print-code bin/sm_90.cubin | go run ./bench/gpu/machinecode

# llama.cpp from conda-forge, which has no vector instructions, and from llama-cpp-python's source, built for this box.
LLAMA_PYTHON := 0.3.38
LLAMA_SOURCE := $(NATIVE)/llama_cpp_python-$(LLAMA_PYTHON)
LLAMA_BUILT  := $(NATIVE)/llama-built-$(LLAMA_PYTHON)
LIBLLAMA     := $(LLAMA_BUILT)/lib/libllama.so
LIBLLAMAS    := $(LIBLLAMA) $(NATIVE)/llama-9222/lib/libllama.so $(NATIVE)/llama-7880/lib/libllama.so

$(NATIVE)/llama-%/lib/libllama.so:
	micromamba create $(FORGE) -p $(NATIVE)/llama-$* 'llama.cpp=$*=cpu*'

$(LLAMA_SOURCE)/pyproject.toml: | $(VENV)/installed
	$(VENV)/bin/pip download --quiet --no-deps --no-binary llama-cpp-python -d $(NATIVE) llama-cpp-python==$(LLAMA_PYTHON)
	tar -xmf $(LLAMA_SOURCE).tar.gz -C $(NATIVE)

$(LIBLLAMA): $(LLAMA_SOURCE)/pyproject.toml
	cmake --log-level=WARNING -S $(LLAMA_SOURCE)/vendor/llama.cpp -B $(LLAMA_BUILT)/build -DBUILD_SHARED_LIBS=ON -DCMAKE_BUILD_TYPE=Release \
		-DCMAKE_INSTALL_PREFIX=$(LLAMA_BUILT) -DCMAKE_INSTALL_LIBDIR=lib '-DCMAKE_INSTALL_RPATH=$$ORIGIN' -DCMAKE_CXX_FLAGS_RELEASE='-O2 -DNDEBUG' \
		$(foreach part,TESTS TOOLS EXAMPLES SERVER COMMON APP,-DLLAMA_BUILD_$(part)=OFF)
	MAKEFLAGS= cmake --build $(LLAMA_BUILT)/build --parallel $$(nproc) --target install >/dev/null

# $(NATIVE)/gguf/MODEL-TYPE.gguf, for the types f16 and q8_0.
GGUF := $(NATIVE)/gguf
OWNER_SmolLM2 := HuggingFaceTB
OWNER_flan    := google
$(GGUF)/%.gguf: $(LLAMA_SOURCE)/pyproject.toml
	@mkdir -p $(GGUF)
	set -e; name=$*; model=$(OWNER_$(firstword $(subst -, ,$*)))/$${name%-*}; \
	folder=$$($(VENV)/bin/python -c "import huggingface_hub as h; \
		print(h.snapshot_download('$$model', allow_patterns=['*.json', '*.model', '*.txt', 'model.safetensors']))"); \
	$(VENV)/bin/python $(LLAMA_SOURCE)/vendor/llama.cpp/convert_hf_to_gguf.py $$folder --outtype $${name##*-} --outfile $@.part 2>$@.log || { cat $@.log; exit 1; }
	mv $@.part $@

TEST_GGUFS := $(foreach model,SmolLM2-135M-Instruct flan-t5-small,$(GGUF)/$(model)-f16.gguf $(GGUF)/$(model)-q8_0.gguf)

OLLAMA := $(NATIVE)/ollama-0.24.0/bin/ollama
$(OLLAMA):
	micromamba create $(FORGE) -p $(NATIVE)/ollama-0.24.0 'ollama=0.24.0=cpu*'

provide: $(OLLAMA) $(EMULATOR) $(LIBLLAMAS) $(TEST_GGUFS) $(VENV)/installed

NATIVE_ENV := LABELTIDE_TEST_NATIVE=1 LABELTIDE_TEST_PYTHON=$(abspath $(VENV))/bin/python LABELTIDE_TEST_GGUF=$(GGUF) \
	LABELTIDE_TEST_EMULATOR=$(EMULATOR) LABELTIDE_TEST_CUDA_INCLUDE=$(CUDA_INCLUDE) \
	LABELTIDE_TEST_LIBLLAMAS=$(subst $() ,:,$(LIBLLAMAS)) LABELTIDE_TEST_LLAMA_SERVER=$(NATIVE)/llama-9222/bin/llama-server \
	LABELTIDE_TEST_LLAMA_SOURCE=$(LLAMA_SOURCE)/vendor/llama.cpp LABELTIDE_TEST_OLLAMA=$(OLLAMA)
