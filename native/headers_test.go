package native_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"labeltide/kernels/devicetest"
	"labeltide/native"
)

// Each type is described by how it is passed: as a float or not, its size, and that of what it points to.
const describe = `
#include <cstddef>
#include <string>
#include <type_traits>
#include <cstdio>
template <class T> size_t size() { if constexpr (requires { sizeof(T); }) return sizeof(T); else return 0; }
template <> size_t size<void>() { return 0; }
template <> size_t size<const void>() { return 0; }
template <class T> std::string type() {
  if constexpr (std::is_void_v<T>) return "void";
  else if constexpr (std::is_pointer_v<T>) return "int8>" + std::to_string(size<std::remove_pointer_t<T>>());
  else return (std::is_floating_point_v<T> ? "float" : std::is_class_v<T> ? "struct" : "int") + std::to_string(sizeof(T));
}
template <class R, class... A> std::string signature(R (*)(A...)) { return (type<R>() + ... + (" " + type<A>())); }
`

func typeOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return fmt.Sprintf("int8>(%d|0)", t.Elem().Size())
	case reflect.String:
		return "int8>[01]"
	case reflect.Float32:
		return "float4"
	case reflect.Struct:
		return fmt.Sprint("struct", t.Size())
	}
	return fmt.Sprintf(`int%d(>\d+)?`, t.Size())
}

// A check is a C++ expression that gives a string, and a pattern for it.
type check struct{ expression, want string }

func functionChecks(functions any) (checks []check) {
	for field := range reflect.TypeOf(functions).Fields() {
		if name := field.Tag.Get("c"); name != "" {
			want := "void"
			for out := range field.Type.Outs() {
				want = typeOf(out)
			}
			for in := range field.Type.Ins() {
				want += " " + typeOf(in)
			}
			checks = append(checks, check{fmt.Sprintf("signature(static_cast<decltype(&%s)>(nullptr))", name), want})
		}
	}
	return checks
}

func constantChecks(t *testing.T, file string) (checks []check) {
	t.Helper()
	source, err := os.ReadFile(file)
	for _, found := range regexp.MustCompile(`= (-?\d+) +// ([A-Z_0-9]+)\n`).FindAllStringSubmatch(string(source), -1) {
		checks = append(checks, check{fmt.Sprintf("std::to_string(%s)", found[2]), found[1]})
	}
	if len(checks) == 0 {
		t.Fatal("no constants in", file, err)
	}
	return checks
}

func mustAgree(t *testing.T, include, prelude string, checks []check) {
	t.Helper()
	program, binary := prelude+describe+"int main() {\n", t.TempDir()+"/check"
	for _, c := range checks {
		program += fmt.Sprintf("std::puts((%s).c_str());\n", c.expression)
	}
	compile := exec.CommandContext(t.Context(), "g++", "-std=c++20", "-w", "-I", include, "-o", binary, "-x", "c++", "-")
	compile.Stdin = strings.NewReader(program + "}")
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	out, err := exec.CommandContext(t.Context(), binary).Output()
	lines := strings.Split(string(out), "\n")
	if err != nil || len(lines) != len(checks)+1 {
		t.Fatal(lines, err)
	}
	for i, c := range checks {
		if !regexp.MustCompile("^" + c.want + "$").MatchString(lines[i]) {
			t.Errorf("%s is %s, and the binding has %s", c.expression, lines[i], c.want)
		}
	}
}

func TestCUDABindingsMatchTheHeaders(t *testing.T) {
	checks := append(append(functionChecks(native.Driver{}), functionChecks(native.BLAS{})...), constantChecks(t, "cuda.go")...)
	for i, c := range checks {
		// C++ has a second cublasGemmEx, which only forwards to this one.
		checks[i].expression = strings.Replace(c.expression, "static_cast<decltype(&cublasGemmEx)>(nullptr)", "decltype(exported(cublasGemmEx))()", 1)
		// A name without its version must be the one that the header maps to it.
		if _, name, is := strings.Cut(c.expression, "decltype(&"); is {
			name, _, _ = strings.Cut(name, ")")
			checks = append(checks, check{fmt.Sprintf("std::string(QUOTED(%s))", strings.TrimSuffix(name, "_v2")), name})
		}
	}
	mustAgree(t, devicetest.Need(t, "LABELTIDE_TEST_CUDA_INCLUDE"), `
#include <cuda.h>
#include <cublas_v2.h>
#define QUOTE(name) #name
#define QUOTED(name) QUOTE(name)
template <class... A> using Gemm = cublasStatus_t (*)(A..., cublasComputeType_t, cublasGemmAlgo_t);
template <class A, class B, class C, class D, class E, class F, class G, class H, class I, class J, class K, class L, class M,
          class N, class O, class P, class Q>
Gemm<A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P, Q> exported(
    cublasStatus_t (*)(A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P, Q, cublasComputeType_t, cublasGemmAlgo_t));
`, checks)
}

func TestRealLlamaBindingsMatchTheHeaders(t *testing.T) {
	libraries := filepath.SplitList(devicetest.Need(t, "LABELTIDE_TEST_LIBLLAMAS"))
	if len(libraries) != len(native.LlamaLayouts) {
		t.Fatal("there is not a library for each layout:", libraries)
	}
	for i, layout := range slices.Backward(native.LlamaLayouts) {
		checks := append(functionChecks(native.Llama{}), constantChecks(t, "llama.go")...)
		for i := range checks { // Ours are larger, and the sizes are checked below.
			checks[i].want = regexp.MustCompile(`struct(192|1024)`).ReplaceAllString(checks[i].want, `struct\d+`)
		}
		for expression, want := range map[string]int{
			"sizeof(llama_context_params) <= 192 && sizeof(llama_model_params) <= 192": 1,
			"offsetof(llama_context_params, n_seq_max)":                                12,
			"offsetof(llama_context_params, n_threads)":                                layout.Threads,
			"offsetof(llama_context_params, n_threads_batch)":                          layout.Threads + 4,
			"offsetof(llama_context_params, flash_attn_type)":                          layout.RopeScaling + native.LlamaFlashAttention,
			"offsetof(llama_context_params, kv_unified)":                               layout.Embeddings + native.LlamaUnified,
			"offsetof(llama_model_params, n_gpu_layers)":                               native.LlamaGPULayers,
			"offsetof(llama_batch, logits)":                                            int(unsafe.Offsetof(native.LlamaBatch{}.Outputs)),
			"LLAMA_FLASH_ATTN_TYPE_DISABLED":                                           0,
		} {
			checks = append(checks, check{fmt.Sprintf("std::to_string(%s)", expression), fmt.Sprint(want)})
		}
		mustAgree(t, filepath.Join(libraries[len(libraries)-1-i], "../../include"), "#include <llama.h>\n", checks)
	}
}
