// Package native binds the libraries that labeltide loads at run time: the CUDA driver, cuBLAS and llama.cpp. It needs no
// cgo, and holds no logic.
package native

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"syscall"

	"github.com/ebitengine/purego"
)

// BundledLibraries is where the bundle for a box without a network puts libraries: beside the binary's bin folder.
func BundledLibraries() string {
	self, _ := os.Executable()
	if own := filepath.Join("/", self, "../../lib/labeltide"); ownFolder(own) {
		return own
	}
	return "/usr/lib/labeltide"
}

// ownFolder reports whether a folder is root's or this user's, so that nobody else can have put code there.
func ownFolder(path string) bool {
	var info syscall.Stat_t
	return syscall.Stat(path, &info) == nil && (info.Uid == 0 || int(info.Uid) == os.Geteuid())
}

// open loads the library that a variable of the environment names, or else the first of these that it finds: among the
// bundled ones, on the loader's path, or in another folder.
func open(variable string, names []string, folders ...string) (handle uintptr, path string, err error) {
	var paths []string
	for _, folder := range append([]string{BundledLibraries(), ""}, folders...) {
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return openFirst(variable, paths)
}

// openFirst loads the library that a variable of the environment names, or else the first of these paths that it can.
func openFirst(variable string, paths []string) (handle uintptr, path string, err error) {
	if named := os.Getenv(variable); named != "" {
		paths = []string{named}
	}
	for _, path := range paths {
		handle, openErr := purego.Dlopen(path, purego.RTLD_NOW)
		if openErr == nil {
			return handle, path, nil
		} else if _, statErr := os.Stat(path); statErr == nil || len(paths) == 1 {
			err = errors.Join(err, openErr)
		}
	}
	if err == nil {
		err = fmt.Errorf("%s is %w", filepath.Base(paths[0]), ErrNotInstalled)
	}
	return 0, "", err
}

// ErrNotInstalled says that a library was not found.
var ErrNotInstalled = errors.New("not installed")

// bind sets each field of a struct that has a tag to the function that the tag names.
func bind(handle uintptr, functions any) error {
	for field, value := range reflect.ValueOf(functions).Elem().Fields() {
		if name := field.Tag.Get("c"); name != "" {
			address, err := purego.Dlsym(handle, name)
			if err != nil {
				return fmt.Errorf("it lacks %s", name)
			}
			purego.RegisterFunc(value.Addr().Interface(), address)
		}
	}
	return nil
}
