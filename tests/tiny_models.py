"""Small random checkpoints of real architectures, with tokenizers of the real kinds."""

import re
import string

import torch
import transformers
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

TEXT = (
    "We sailed to the north. I left Ghana. Ghana won. The capital of France is Paris, and Peru "
    "lies far from Chad. She was born in New Guinea and moved to Spain. They speak of the sea, "
    "which is wide. He lives in a small town by the river today."
)
WORDS = list(dict.fromkeys(re.findall(r"\w+", TEXT)))
LETTERS = [*string.ascii_letters, *string.digits, *".,-[]<>/|"]
POSITIONS = 64

BODY = {"hidden_size": 32, "num_hidden_layers": 5, "num_attention_heads": 4}
WIDE = BODY | {"intermediate_size": 48}
# Each: its tokenizer, and its settings. The last few defeat one or another of the fast paths.
ARCHITECTURES = {
    "bert": ("wordpiece", WIDE),
    "roberta": ("roberta", WIDE),
    "xlm-roberta": ("unigram", WIDE),
    "distilbert": ("uncased", {"dim": 32, "n_layers": 3, "n_heads": 4, "hidden_dim": 48}),
    "albert": ("unigram", WIDE | {"embedding_size": 16}),
    "modernbert": ("roberta", WIDE | {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2}),
    "gpt2": ("bytes", {"n_embd": 32, "n_layer": 5, "n_head": 4}),
    "gpt_neox": ("bytes", WIDE),
    "llama": ("bytes with start", WIDE | {"num_key_value_heads": 2}),
    "mistral": ("bytes with start", WIDE | {"num_key_value_heads": 2, "sliding_window": 12}),
    "bloom": ("bytes", {"hidden_size": 32, "n_layer": 3, "n_head": 4}),
    "opt": ("bytes with start", BODY | {"ffn_dim": 48, "word_embed_proj_dim": 32}),
    "deberta-v2": ("unigram", WIDE | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}),
    "convbert": ("wordpiece", WIDE | {"embedding_size": 32}),
    "mobilebert": ("wordpiece", WIDE | {"embedding_size": 16, "intra_bottleneck_size": 16}),
}
CAUSAL = {"gpt2", "gpt_neox", "llama", "mistral", "bloom", "opt"}


def save_tiny_model(architecture, folder, seed=0):
    kind, settings = ARCHITECTURES[architecture]
    tokenizer = make_tokenizer(kind)
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=POSITIONS,
        pad_token_id=1,
        bos_token_id=0,
        eos_token_id=2,
        **settings,
    )
    torch.manual_seed(seed)
    model = loader_of(architecture).from_config(config)
    # The usual initialisation is so small that a token barely feels its context, or a bias.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.15 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def loader_of(architecture):
    causal = architecture in CAUSAL
    return transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM


def make_tokenizer(kind):
    if kind in ("wordpiece", "uncased"):
        specials = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
        pieces = [*WORDS, "And", "##orra", "##es", *LETTERS, *(f"##{c}" for c in LETTERS)]
        pieces = [piece.lower() for piece in pieces] if kind == "uncased" else pieces
        vocabulary = {piece: i for i, piece in enumerate(dict.fromkeys(specials + pieces))}
        backend = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        backend.normalizer = normalizers.BertNormalizer(lowercase=kind == "uncased")
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        backend.decoder = decoders.WordPiece()
    elif kind == "unigram":
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        pieces = [(piece, 0.0) for piece in specials] + [(f"▁{word}", -3.0) for word in WORDS]
        backend = Tokenizer(models.Unigram(pieces + [(c, -6.0) for c in ["▁", *LETTERS]], 3))
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    else:
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            special_tokens=specials,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        backend.train_from_iterator([TEXT, "Ghana"], trainer)
    start, pad, end, unknown, mask = specials
    if kind == "roberta":
        backend.post_processor = processors.RobertaProcessing((end, 2), (start, 0), True, False)
    elif kind != "bytes":
        layout = f"{start} $A" if kind == "bytes with start" else f"{start} $A {end}"
        backend.post_processor = processors.TemplateProcessing(
            layout, special_tokens=[(start, 0), (end, 2)]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token=start,
        pad_token=pad,
        eos_token=end,
        unk_token=unknown,
        mask_token=None if kind.startswith("bytes") else mask,
    )
