package embedded

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// ownPrefix starts the name of each stream that labeltide makes.
const ownPrefix = "LABELTIDE_"

// Hidden returns the subjects of each stream of labeltide's that is in the folder, and that the server has not recovered.
func (e *Server) Hidden() (subjects [][]string, err error) {
	recovered, err := e.firstSequences()
	if err != nil {
		return nil, err
	}
	folders, _ := os.ReadDir(e.streamsDir()) // A new server has none.
	for _, folder := range folders {
		if _, is := recovered[folder.Name()]; is || !strings.HasPrefix(folder.Name(), ownPrefix) {
			continue
		}
		if config, err := e.configOf(folder.Name()); err == nil { // The server has logged what else is wrong with one.
			subjects = append(subjects, config.Subjects)
		}
	}
	return subjects, nil
}

// configOf reads a stream's settings from its folder.
func (e *Server) configOf(stream string) (config server.StreamConfig, err error) {
	data, err := os.ReadFile(filepath.Join(e.streamsDir(), stream, server.JetStreamMetaFile))
	if err != nil {
		return config, err
	}
	err = json.Unmarshal(data, &config)
	return config, err
}
