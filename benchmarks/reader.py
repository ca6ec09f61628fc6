"""A small question-answering model in int8, which reads a prompt and copies its answer from it."""

import re
from functools import cache

import numpy as np

from benchmarks.encoder import FOLDER
from pwcmoe.gateway.chat.passages import BLANK

READER = "distilbert/distilbert-base-cased-distilled-squad"
LONGEST_ANSWER, WINDOW = 30, 512


def export_reader():
    if (FOLDER / "reader.onnx").exists():
        return
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    from pwcmoe.pretrained import load_pretrained
    from pwcmoe.training.onnx_export import to_onnx

    class Ends(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = load_pretrained(AutoModelForQuestionAnswering, "reader", READER)

        def forward(self, pieces):
            found = self.model(pieces)
            return torch.stack([found.start_logits, found.end_logits], -1)

    FOLDER.mkdir(parents=True, exist_ok=True)
    tokenizer = load_pretrained(AutoTokenizer, "reader", READER).backend_tokenizer
    tokenizer.save(str(FOLDER / "reader.json"))
    graph = to_onnx(Ends(), {"pieces": torch.ones(1, 5).long()}, ["ends"], free_axes=[1])
    quantize_dynamic(graph, FOLDER / "reader.onnx", per_channel=True, reduce_range=True)


def reader():
    """A function from a paragraph and a question to the answer."""
    import onnxruntime
    from tokenizers import Tokenizer

    export_reader()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(FOLDER / "reader.onnx", options)
    tokenizer = Tokenizer.from_file(str(FOLDER / "reader.json"))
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
