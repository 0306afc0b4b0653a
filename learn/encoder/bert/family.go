package bert

import (
	"maps"
	"slices"
)

// A family is how the models of one type differ from BERT.
type family struct {
	class  string // in transformers, as in BertModel
	prefix string // of the encoder's weights in a model that has a head
	names  weightNames
	keys   map[string]string // its names in config.json for BERT's

	hasSegments    bool
	skipsPadding   bool // positions are counted from after the id of padding
	headActivation activation
	// isModern stands for ModernBERT's layer: rotary positions, some layers that see only a window, a gated feed-forward part, and
	// norms that come before each half of the layer and leave the residual as it is.
	isModern bool
}

type activation int

const (
	tanh activation = iota
	relu
	normalisedGELU
)

// weightNames are the modules of a model in transformers. Those that a family lacks are empty.
type weightNames struct {
	words, positions, segments, embeddingNorm string
	distanceBias                              string // which all layers share

	layer                       string   // the format of what goes before the next ones
	qkv                         []string // one module or three
	out, attendedNorm, up, down string
	fedNorm                     string // after the feed-forward part. In ModernBERT it is the next layer's
	finalNorm                   string // in its place, after ModernBERT's last layer

	dense, denseNorm, classifier string // the head
	isDenseInEncoder             bool   // so its name takes the prefix
}

var bertNames = weightNames{
	words: "embeddings.word_embeddings", positions: "embeddings.position_embeddings", segments: "embeddings.token_type_embeddings",
	embeddingNorm: "embeddings.LayerNorm",
	layer:         "encoder.layer.%d.",
	qkv:           []string{"attention.self.query", "attention.self.key", "attention.self.value"},
	out:           "attention.output.dense", attendedNorm: "attention.output.LayerNorm",
	up: "intermediate.dense", down: "output.dense", fedNorm: "output.LayerNorm",
	dense: "pooler.dense", isDenseInEncoder: true, classifier: "classifier",
}

var robertaNames = bertNames.with(func(n *weightNames) {
	n.dense = "classifier.dense"
	n.isDenseInEncoder = false
	n.classifier = "classifier.out_proj"
})

var mpnetNames = robertaNames.with(func(n *weightNames) {
	n.distanceBias = "encoder.relative_attention_bias"
	n.qkv = []string{"attention.attn.q", "attention.attn.k", "attention.attn.v"}
	n.out = "attention.attn.o"
	n.attendedNorm = "attention.LayerNorm"
})

var distilNames = weightNames{
	words: "embeddings.word_embeddings", positions: "embeddings.position_embeddings", embeddingNorm: "embeddings.LayerNorm",
	layer: "transformer.layer.%d.",
	qkv:   []string{"attention.q_lin", "attention.k_lin", "attention.v_lin"},
	out:   "attention.out_lin", attendedNorm: "sa_layer_norm", up: "ffn.lin1", down: "ffn.lin2", fedNorm: "output_layer_norm",
	dense: "pre_classifier", classifier: "classifier",
}

var modernNames = weightNames{
	words: "embeddings.tok_embeddings", embeddingNorm: "embeddings.norm",
	layer: "layers.%d.",
	qkv:   []string{"attn.Wqkv"},
	out:   "attn.Wo", attendedNorm: "mlp_norm", up: "mlp.Wi", down: "mlp.Wo", fedNorm: "attn_norm", finalNorm: "final_norm",
	dense: "head.dense", denseNorm: "head.norm", classifier: "classifier",
}

func (n weightNames) with(change func(*weightNames)) weightNames {
	change(&n)
	return n
}

// families has them by the model_type of their config.json.
var families = map[string]*family{
	"bert":        {class: "Bert", prefix: "bert.", names: bertNames, hasSegments: true},
	"roberta":     {class: "Roberta", prefix: "roberta.", names: robertaNames, hasSegments: true, skipsPadding: true},
	"xlm-roberta": {class: "XLMRoberta", prefix: "roberta.", names: robertaNames, hasSegments: true, skipsPadding: true},
	"camembert":   {class: "Camembert", prefix: "roberta.", names: robertaNames, hasSegments: true, skipsPadding: true},
	"mpnet":       {class: "MPNet", prefix: "mpnet.", names: mpnetNames, skipsPadding: true},
	"distilbert": {
		class: "DistilBert", prefix: "distilbert.", names: distilNames, headActivation: relu,
		keys: map[string]string{
			"hidden_size": "dim", "num_hidden_layers": "n_layers", "num_attention_heads": "n_heads", "intermediate_size": "hidden_dim",
			"hidden_act": "activation", "hidden_dropout_prob": "dropout", "attention_probs_dropout_prob": "attention_dropout",
		},
	},
	"modernbert": {
		class: "ModernBert", prefix: "model.", names: modernNames, headActivation: normalisedGELU, isModern: true,
		keys: map[string]string{
			"hidden_act": "hidden_activation", "layer_norm_eps": "norm_eps",
			"hidden_dropout_prob": "mlp_dropout", "attention_probs_dropout_prob": "attention_dropout",
		},
	},
}

// Families lists the types of model that can be run.
func Families() []string { return slices.Sorted(maps.Keys(families)) }
