package native

import (
	"os"
	"path/filepath"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// LlamaParams stands for llama_model_params and llama_context_params, whose layouts differ from build to build. It is
// larger than any that we know, which does no harm: such structs travel in memory, and are each call's last argument.
type LlamaParams struct{ Words [24]uint64 }

// LlamaDefaults has room for what a build that we do not know may return.
type LlamaDefaults struct {
	LlamaParams
	Spare [104]uint64
}

// LlamaBatch is llama_batch.
type LlamaBatch struct {
	Count                 int32
	Tokens                *int32
	Embeddings            *float32
	Positions, SequenceNs *int32
	Sequences             **int32
	Outputs               *int8
}

// LlamaMessage is llama_chat_message.
type LlamaMessage struct{ Role, Content *byte }

// LlamaError is a level of the log.
const LlamaError = 4 // GGML_LOG_LEVEL_ERROR

// Llama is the part of llama.cpp that we use.
type Llama struct {
	Path string

	SetLog          func(callback uintptr, data Handle)           `c:"llama_log_set"`
	LoadBackends    func(folder string)                           `c:"ggml_backend_load_all_from_path"`
	Init            func()                                        `c:"llama_backend_init"`
	DeviceCount     func() uint64                                 `c:"ggml_backend_dev_count"`
	Device          func(index uint64) Handle                     `c:"ggml_backend_dev_get"`
	DeviceName      func(device Handle) string                    `c:"ggml_backend_dev_name"`
	SystemInfo      func() string                                 `c:"llama_print_system_info"`
	ModelDefaults   func() LlamaDefaults                          `c:"llama_model_default_params"`
	ContextDefaults func() LlamaDefaults                          `c:"llama_context_default_params"`
	LoadModel       func(path string, params LlamaParams) Handle  `c:"llama_model_load_from_file"`
	NewContext      func(model Handle, params LlamaParams) Handle `c:"llama_init_from_model"`
	FreeModel       func(model Handle)                            `c:"llama_model_free"`
	IsRecurrent     func(model Handle) bool                       `c:"llama_model_is_recurrent"`
	IsHybrid        func(model Handle) bool                       `c:"llama_model_is_hybrid"`
	Describe        func(model Handle, to []byte, n uint64) int32 `c:"llama_model_desc"`
	HasEncoder      func(model Handle) bool                       `c:"llama_model_has_encoder"`
	HasDecoder      func(model Handle) bool                       `c:"llama_model_has_decoder"`
	DecoderStart    func(model Handle) int32                      `c:"llama_model_decoder_start_token"`
	TrainedContext  func(model Handle) int32                      `c:"llama_model_n_ctx_train"`
	ChatTemplate    func(model Handle, name *byte) string         `c:"llama_model_chat_template"`
	Vocabulary      func(model Handle) Handle                     `c:"llama_model_get_vocab"`
	VocabularySize  func(vocabulary Handle) int32                 `c:"llama_vocab_n_tokens"`
	AddsBOS         func(vocabulary Handle) bool                  `c:"llama_vocab_get_add_bos"`
	BOS             func(vocabulary Handle) int32                 `c:"llama_vocab_bos"`
	Context         func(context Handle) uint32                   `c:"llama_n_ctx"`
	Batch           func(context Handle) uint32                   `c:"llama_n_batch"`
	MicroBatch      func(context Handle) uint32                   `c:"llama_n_ubatch"`
	Memory          func(context Handle) Handle                   `c:"llama_get_memory"`
	Clear           func(memory Handle, data bool)                `c:"llama_memory_clear"`
	Remove          func(memory Handle, seq, from, to int32) bool `c:"llama_memory_seq_rm"`
	Copy            func(memory Handle, src, dst, from, to int32) `c:"llama_memory_seq_cp"`
	Encode          func(context Handle, batch LlamaBatch) int32  `c:"llama_encode"`
	Decode          func(context Handle, batch LlamaBatch) int32  `c:"llama_decode"`
	Logits          func(context Handle, index int32) *float32    `c:"llama_get_logits_ith"`

	ApplyTemplate func(template string, chat []LlamaMessage, n uint64, addAssistant bool, to []byte, size int32) int32           `c:"llama_chat_apply_template"`
	Tokenize      func(vocabulary Handle, text string, bytes int32, to []int32, size int32, addSpecial, parseSpecial bool) int32 `c:"llama_tokenize"`
}

// OpenLlama loads libllama, or the library that LABELTIDE_LIBLLAMA names. log is given all that it prints.
func OpenLlama(log func(level int32, text string)) (*Llama, error) {
	folders := []string{"/usr/local/lib"}
	if prefix := os.Getenv("CONDA_PREFIX"); prefix != "" {
		folders = append(folders, filepath.Join(prefix, "lib"))
	}
	handle, path, err := open("LABELTIDE_LIBLLAMA", []string{"libllama.so", "libllama.so.0"}, folders...)
	if err != nil {
		return nil, err
	}
	l := &Llama{Path: path}
	if err := bind(handle, l); err != nil {
		return nil, err
	}
	l.SetLog(purego.NewCallback(func(level int32, text *byte, _ unsafe.Pointer) { log(level, unix.BytePtrToString(text)) }), 0)
	return l, nil
}

// A LlamaLayout says where a range of builds has the fields of llama_context_params that we set or recognise it by.
// All begin with n_ctx, n_batch, n_ubatch and n_seq_max.
type LlamaLayout struct {
	Build                                     string
	Threads, RopeScaling, KeyType, Embeddings int // offsets in bytes
}

// LlamaLayouts are those that have been tested.
var LlamaLayouts = []LlamaLayout{
	{"b7880", 16, 24, 88, 112},
	{"b9222", 20, 32, 96, 120},
	{"llama-cpp-python 0.3.38's", 28, 40, 104, 144},
}

// The offsets that all of them share: of kv_unified after embeddings, of flash_attn_type after rope_scaling_type, and of
// n_gpu_layers in llama_model_params.
const (
	LlamaUnified        = 5
	LlamaFlashAttention = 12
	LlamaGPULayers      = 16
)
