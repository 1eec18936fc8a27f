"""Runs a tokenizer of Hugging Face's `tokenizers`. Usage: tokenizer.py FILE MOST_TOKENS

FILE is a tokenizer.json or BERT's vocab.txt. With 0 for MOST_TOKENS, the files decide.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from tokenizers import BertWordPieceTokenizer, Tokenizer

from .protocol import Header, Message, serve

USUAL_TOKENS = 512
# What `transformers` writes for no limit is far larger.
LARGEST_LIMIT = 1 << 20


def settings_in(file: Path) -> Header:
    return dict(json.loads(file.read_text(encoding="utf-8-sig"))) if file.is_file() else {}


def open_tokenizer(file: Path, most_tokens: int) -> tuple[Any, Header]:
    """The tokenizer, which truncates and does not pad, and the greeting."""
    settings = settings_in(file.with_name("tokenizer_config.json"))
    if file.suffix.lower() == ".txt":
        text = BertWordPieceTokenizer(str(file), lowercase=settings.get("do_lower_case", True)).to_str()
    else:
        text = file.read_text(encoding="utf-8-sig")
    tokenizer = Tokenizer.from_str(text)
    truncation, padding = tokenizer.truncation or {}, tokenizer.padding or {}
    limits = [
        most_tokens,
        truncation.get("max_length"),
        settings.get("model_max_length"),
        settings_in(file.with_name("config.json")).get("max_position_embeddings"),
        USUAL_TOKENS,
    ]
    limit = next(int(each) for each in limits if each and 0 < each <= LARGEST_LIMIT)
    tokenizer.enable_truncation(limit, direction=truncation.get("direction", "right"))
    tokenizer.no_padding()
    vocabulary = tokenizer.get_vocab()
    return tokenizer, {
        "most_tokens": limit,
        "pad": padding.get("pad_id", vocabulary.get("[PAD]", vocabulary.get("<pad>", 0))),
        "pads_left": padding.get("direction") == "left",
        "words": [word for word in (token.lstrip("Ġ▁") for token in vocabulary) if word.isalpha()],
    }


def encode_pair(tokenizer: Any, first: str, second: str, with_ends: bool) -> Header:
    encoding = tokenizer.encode(first, second)
    sides = {0: (0, first), 1: (len(first.encode()) + 1, second), None: (0, "")}
    ends = [
        sides[side][0] + len(sides[side][1][:stop].encode())
        for side, (_, stop) in zip(encoding.sequence_ids, encoding.offsets, strict=True)
        if with_ends
    ]
    whole = {"begin": 0, "end": sides[1][0] + len(second.encode())}
    return {"ids": encoding.ids, "segments": encoding.type_ids, "ends": ends, **whole}


def encode(tokenizer: Any, text: str, with_ends: bool) -> Header:
    """The ids, and the bytes of the text that they stand for. A line feed parts the sides of a pair."""
    if "\n" in text:
        first, _, second = text.partition("\n")
        return encode_pair(tokenizer, first, second, with_ends)
    encoding = tokenizer.encode(text)
    begin, end = 0, len(text)
    spans = [span for span in encoding.offsets if span[1] > span[0]]
    if spans and len(encoding) >= tokenizer.truncation["max_length"]:
        begin, end = spans[0][0], spans[-1][1]

    def byte_at(position: int) -> int:
        return len(text[:position].encode())

    ends = [byte_at(stop) for _, stop in encoding.offsets] if with_ends else []
    return {"ids": encoding.ids, "begin": byte_at(begin), "end": byte_at(end), "ends": ends}


def main(file: Path, most_tokens: int) -> None:
    try:
        tokenizer, greeting = open_tokenizer(file, most_tokens)
    except Exception as error:  # `tokenizers` raises nothing narrower.
        sys.exit(" ".join(f"{file}: not a tokenizer: {error}".split()))

    def answer(header: Header, _: list[bytes]) -> Message:
        return {"encodings": [encode(tokenizer, text, header["ends"]) for text in header["texts"]]}, []

    serve(greeting, answer)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
