"""A small question-answering model in int8, which reads a prompt and copies its answer from it."""

import re
from functools import cache

import numpy as np

from benchmarks.encoder import FOLDER
from pwcmoe.gateway.chat.passages import BLANK

LONGEST_ANSWER, WINDOW = 30, 512


def export_reader(name, folder):
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    from pwcmoe.pretrained import load_pretrained
    from pwcmoe.training.onnx_export import to_onnx

    class Ends(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = load_pretrained(AutoModelForQuestionAnswering, "reader", name)

        def forward(self, pieces):
            found = self.model(pieces)
            return torch.stack([found.start_logits, found.end_logits], -1)

    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = load_pretrained(AutoTokenizer, "reader", name).backend_tokenizer
    tokenizer.save(str(folder / "tokenizer.json"))
    graph = to_onnx(Ends(), {"pieces": torch.ones(1, 5).long()}, ["ends"], free_axes=[1])
    quantize_dynamic(graph, folder / "reader.onnx", per_channel=True, reduce_range=True)


def reader(name):
    """A function from a paragraph and a question to the answer."""
    import onnxruntime
    from tokenizers import Tokenizer

    if not ((folder := FOLDER / name) / "reader.onnx").exists():
        export_reader(name, folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "reader.onnx", options)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(WINDOW, strategy="only_second")

    @cache
    def answer(paragraph, question):
        pieces = tokenizer.encode(question, paragraph)
        inside = [i for i, part in enumerate(pieces.sequence_ids) if part == 1]
        if not inside:
            return ""
        starts, ends = session.run(None, {"pieces": [pieces.ids]})[0][0][inside].T
        scores = np.exp(starts[:, None] + ends - starts.max() - ends.max())
        best = np.tril(np.triu(scores), LONGEST_ANSWER - 1).argmax()
        first, last = (pieces.offsets[inside[i]] for i in divmod(best, len(inside)))
        start, end = first[0], last[1]
        # It copies whole words, and to it a blank is one.
        for word in re.finditer(rf"{BLANK}|\w+", paragraph):
            if word.start() < end and start < word.end():
                start, end = min(start, word.start()), max(end, word.end())
        return paragraph[start:end]

    return answer
