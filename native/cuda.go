package native

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

type (
	// A Result is the driver's CUresult.
	Result int32
	// A Status is cuBLAS's.
	Status int32
)

type (
	// A Handle is a pointer that only the library follows.
	Handle uintptr
	// An Address is a pointer into a GPU's memory.
	Address uint64
)

// The constants have the values of those in NVIDIA's headers that their comments name. A test reads the comments.
const (
	OutOfMemory    Result = 2   // CUDA_ERROR_OUT_OF_MEMORY
	NoDevice       Result = 100 // CUDA_ERROR_NO_DEVICE
	UnsupportedPTX Result = 222 // CUDA_ERROR_UNSUPPORTED_PTX_VERSION
	NotReady       Result = 600 // CUDA_ERROR_NOT_READY

	CapabilityMajor = 75 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	CapabilityMinor = 76 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
	NonBlocking     = 1  // CU_STREAM_NON_BLOCKING
	CaptureRelaxed  = 2  // CU_STREAM_CAPTURE_MODE_RELAXED

	MajorVersion = 0  // MAJOR_VERSION
	MinorVersion = 1  // MINOR_VERSION
	Plain        = 0  // CUBLAS_OP_N
	Transposed   = 1  // CUBLAS_OP_T
	TypeF32      = 0  // CUDA_R_32F
	TypeF16      = 2  // CUDA_R_16F
	TypeBF16     = 14 // CUDA_R_16BF
	ComputeF32   = 68 // CUBLAS_COMPUTE_32F
	AnyAlgorithm = -1 // CUBLAS_GEMM_DEFAULT
	SumsInF32    = 16 // CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION

	AllocationFailed Status = 3  // CUBLAS_STATUS_ALLOC_FAILED
	ExecutionFailed  Status = 13 // CUBLAS_STATUS_EXECUTION_FAILED
	InternalError    Status = 14 // CUBLAS_STATUS_INTERNAL_ERROR
)

// Driver is the part of the CUDA driver's API that we use.
type Driver struct {
	Init         func(flags uint32) Result                             `c:"cuInit"`
	Version      func(version *int32) Result                           `c:"cuDriverGetVersion"`
	ErrorName    func(result Result, name **byte) Result               `c:"cuGetErrorName"`
	DeviceCount  func(count *int32) Result                             `c:"cuDeviceGetCount"`
	Device       func(device *int32, ordinal int32) Result             `c:"cuDeviceGet"`
	DeviceName   func(name *byte, length, device int32) Result         `c:"cuDeviceGetName"`
	DeviceMemory func(bytes *uint64, device int32) Result              `c:"cuDeviceTotalMem_v2"`
	Attribute    func(value *int32, attribute, device int32) Result    `c:"cuDeviceGetAttribute"`
	Retain       func(context *Handle, device int32) Result            `c:"cuDevicePrimaryCtxRetain"`
	Release      func(device int32) Result                             `c:"cuDevicePrimaryCtxRelease_v2"`
	SetCurrent   func(context Handle) Result                           `c:"cuCtxSetCurrent"`
	Priorities   func(least, greatest *int32) Result                   `c:"cuCtxGetStreamPriorityRange"`
	LoadModule   func(module *Handle, ptx string) Result               `c:"cuModuleLoadData"`
	Function     func(function *Handle, in Handle, name string) Result `c:"cuModuleGetFunction"`

	Allocate     func(address *Address, bytes uint64) Result                               `c:"cuMemAlloc_v2"`
	Free         func(address Address) Result                                              `c:"cuMemFree_v2"`
	AllocateHost func(address *unsafe.Pointer, bytes uint64) Result                        `c:"cuMemAllocHost_v2"`
	Upload       func(to Address, from unsafe.Pointer, bytes uint64, stream Handle) Result `c:"cuMemcpyHtoDAsync_v2"`
	Download     func(to unsafe.Pointer, from Address, bytes uint64, stream Handle) Result `c:"cuMemcpyDtoHAsync_v2"`
	Fill         func(to Address, value uint8, bytes uint64, stream Handle) Result         `c:"cuMemsetD8Async"`

	NewStream func(stream *Handle, flags uint32, priority int32) Result `c:"cuStreamCreateWithPriority"`
	Query     func(stream Handle) Result                                `c:"cuStreamQuery"`
	Launch    func(function Handle, gridX, gridY, gridZ, blockX, blockY, blockZ, shared uint32,
		stream Handle, params, extra *unsafe.Pointer) Result `c:"cuLaunchKernel"`

	BeginCapture func(stream Handle, mode int32) Result                    `c:"cuStreamBeginCapture_v2"`
	EndCapture   func(stream Handle, graph *Handle) Result                 `c:"cuStreamEndCapture"`
	Instantiate  func(runnable *Handle, graph Handle, flags uint64) Result `c:"cuGraphInstantiateWithFlags"`
	LaunchGraph  func(runnable, stream Handle) Result                      `c:"cuGraphLaunch"`
	DestroyGraph func(graph Handle) Result                                 `c:"cuGraphDestroy"`
	DestroyExec  func(runnable Handle) Result                              `c:"cuGraphExecDestroy"`
}

// OpenDriver loads the driver's library, or the one that LABELTIDE_LIBCUDA names.
func OpenDriver() (*Driver, error) {
	handle, _, err := open("LABELTIDE_LIBCUDA", []string{"libcuda.so.1"})
	if err != nil {
		return nil, err
	}
	var d Driver
	return &d, bind(handle, &d)
}

// Check returns an error that names what failed, or nil.
func (d *Driver) Check(what string, result Result) error {
	var name *byte
	if result == 0 {
		return nil
	} else if d.ErrorName(result, &name) != 0 {
		return fmt.Errorf("%s: CUDA error %d", what, result)
	}
	return fmt.Errorf("%s: %s", what, unix.BytePtrToString(name))
}

// BLAS is the part of cuBLAS that we use.
type BLAS struct {
	Path string

	Property     func(property int32, value *int32) Status                   `c:"cublasGetProperty"`
	Create       func(handle *Handle) Status                                 `c:"cublasCreate_v2"`
	SetStream    func(handle, stream Handle) Status                          `c:"cublasSetStream_v2"`
	SetMathMode  func(handle Handle, mode int32) Status                      `c:"cublasSetMathMode"`
	SetWorkspace func(handle Handle, workspace Address, bytes uint64) Status `c:"cublasSetWorkspace_v2"`
	Multiply     func(handle Handle, aOp, bOp, m, n, k int32, alpha *float32, a Address, aType, aLead int32,
		b Address, bType, bLead int32, beta *float32, c Address, cType, cLead, compute, algorithm int32) Status `c:"cublasGemmEx"`
}

// OpenBLAS loads the library that LABELTIDE_LIBCUBLAS names, or else the first of these that it can.
func OpenBLAS(paths []string) (*BLAS, error) {
	handle, path, err := openFirst("LABELTIDE_LIBCUBLAS", paths)
	if err != nil {
		return nil, err
	}
	b := BLAS{Path: path}
	return &b, bind(handle, &b)
}
