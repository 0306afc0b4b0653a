package cuda

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"labeltide/native"
)

const oldestBLAS = 12

// blackwellBLAS is the first version that has kernels for those GPUs.
var blackwellBLAS = []int{12, 8}

// BLAS loads the newest cuBLAS that the driver can run, and returns its version too.
func (d *Driver) BLAS() (blas *native.BLAS, version string, err error) {
	blas, err = native.OpenBLAS(newestFirst(d.Major, blasFolders()))
	if err != nil {
		return nil, "", fmt.Errorf("cuBLAS cannot be used (%w): the driver does not bring it, so install libcublas 12, or name it in LABELTIDE_LIBCUBLAS", err)
	}
	numbers := versionOf(blas)
	return blas, fmt.Sprintf("%d.%d", numbers[0], numbers[1]), nil
}

// versionOf returns the major and the minor version.
func versionOf(blas *native.BLAS) []int {
	var major, minor int32
	blas.Property(native.MajorVersion, &major)
	blas.Property(native.MinorVersion, &minor)
	return []int{int(major), int(minor)}
}

// blasFolders are where cuBLAS is usually installed.
func blasFolders() []string {
	folders := []string{native.BundledLibraries()}
	for _, folder := range filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")) {
		if filepath.IsAbs(folder) {
			folders = append(folders, folder)
		}
	}
	for _, pattern := range []string{"/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/local/cuda*/lib64"} {
		found, _ := filepath.Glob(pattern) // The patterns are well formed.
		folders = append(folders, found...)
	}
	return folders
}

// newestFirst lists the libraries to try. It goes by the names of their files, since two of them cannot be loaded side by side.
// Each major version ends with its bare name, for the loader to look up.
func newestFirst(driverMajor int, folders []string) (paths []string) {
	for major := max(oldestBLAS, driverMajor); major >= oldestBLAS; major-- {
		name := fmt.Sprint("libcublas.so.", major)
		var found []string
		versions := map[string][]int{}
		for _, folder := range folders {
			path := filepath.Join(folder, name)
			file, err := filepath.EvalSymlinks(path)
			if err == nil {
				found = append(found, path)
				versions[path] = numbersIn(filepath.Base(file))
			}
		}
		slices.SortStableFunc(found, func(a, b string) int { return slices.Compare(versions[b], versions[a]) })
		paths = append(paths, found...)
		paths = append(paths, name)
	}
	return paths
}

// numbersIn returns 12, 8 and 4 for "libcublas.so.12.8.4".
func numbersIn(name string) (numbers []int) {
	for part := range strings.SplitSeq(name, ".") {
		if number, err := strconv.Atoi(part); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

type blasError native.Status

func (e blasError) Error() string { return fmt.Sprintf("cuBLAS status %d", int(e)) }

func checkBLAS(status native.Status) error {
	if status != 0 {
		return blasError(status)
	}
	return nil
}

// mayBeShortage reports whether cuBLAS may have failed for want of memory. It loads each kernel when it first needs it, and
// has no one status for finding no room.
func mayBeShortage(err error) bool {
	status, isBLAS := errors.AsType[blasError](err)
	return isBLAS && slices.Contains([]blasError{
		blasError(native.AllocationFailed), blasError(native.ExecutionFailed), blasError(native.InternalError),
	}, status)
}
