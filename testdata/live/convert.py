"""Converts SmolLM2 from safetensors to GGUF: convert.py MODEL_DIRECTORY OUTPUT.

llama.cpp's converter requires PyTorch; this script requires only the gguf package.
"""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np

model_directory, output_path = Path(sys.argv[1]), sys.argv[2]
config, tokenizer, tokenizer_config = (
    json.loads((model_directory / name).read_text(encoding="utf-8"))
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
)
head_count, kv_head_count = config["num_attention_heads"], config["num_key_value_heads"]

writer = gguf.GGUFWriter(output_path, "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(head_count)
writer.add_head_count_kv(kv_head_count)
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special_tokens = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if t in special_tokens else gguf.TokenType.NORMAL for t in tokens])
writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template(tokenizer_config["chat_template"])

data = (model_directory / "model.safetensors").read_bytes()
(header_size,) = struct.unpack_from("<Q", data)
header = json.loads(data[8 : 8 + header_size])
header.pop("__metadata__", None)
tensor_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in header.items():
    assert tensor["dtype"] == "BF16", name
    start, end = (8 + header_size + offset for offset in tensor["data_offsets"])
    values = (np.frombuffer(data[start:end], "<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
    # llama.cpp's RoPE pairs adjacent rows of a head; the source model pairs its two halves.
    if group_count := {"q_proj": head_count, "k_proj": kv_head_count}.get(name.split(".")[-2]):
        values = values.reshape(group_count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    quantization = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
    gguf_name = tensor_names.get_name(name, try_suffixes=(".weight",))
    writer.add_tensor(gguf_name, gguf.quantize(values, quantization), raw_dtype=quantization)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
