package llm

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// allLayers is llama.cpp's number for as many layers as a model has.
const allLayers = -1

// What llama.cpp logs while it loads a model. It has no calls that say where the weights went.
var (
	loggedLayers    = regexp.MustCompile(`\bn_layer\s*= (\d+)`)
	loggedOffloaded = regexp.MustCompile(`offloaded ([1-9]\d*)/(\d+) layers to GPU`)
	loggedBuffer    = regexp.MustCompile(`(\S+) model buffer size`)
)

// fewerLayers returns how many layers to offload after so many did not fit, given the log of that attempt. It goes down by
// an eighth of the model at a time. There is nothing more to try after none, or if the file was not read as far as its layers.
func fewerLayers(tried int, log string) (layers int, isWorthTrying bool) {
	const steps = 8
	logged := loggedLayers.FindStringSubmatch(log)
	if tried == 0 || logged == nil {
		return 0, false
	}
	total, _ := strconv.Atoi(logged[1]) // It is digits.
	if tried == allLayers {
		tried = total
	}
	return max(0, tried-max(1, total/steps)), true
}

// gpusAmong leaves out the devices that work in the host's memory.
func gpusAmong(devices []string) []string {
	return slices.DeleteFunc(slices.Clone(devices), func(name string) bool { return name == "CPU" || name == "BLAS" })
}

// placement names every GPU that holds a part of the model, given the log of its loading. It is empty if none does.
func placement(log string, gpus []string) string {
	var used []string
	for _, buffer := range loggedBuffer.FindAllStringSubmatch(log, -1) {
		if slices.Contains(gpus, buffer[1]) && !slices.Contains(used, buffer[1]) {
			used = append(used, buffer[1])
		}
	}
	layers := loggedOffloaded.FindStringSubmatch(log)
	if used == nil || layers == nil {
		return ""
	}
	return fmt.Sprintf("%s, %s of %s layers", strings.Join(used, " and "), layers[1], layers[2])
}
