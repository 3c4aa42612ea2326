"""The engine for a model in this process."""

from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any

import torch

from cxmind.errors import ModelError
from cxmind.imaging.rendering import Picture
from cxmind.models.chat import ChatFormat
from cxmind.models.engines.drafting import Drafter
from cxmind.models.engines.engine import Limits, Prompt
from cxmind.models.engines.films import FilmCache
from cxmind.models.engines.prefix import Prefix, shared_length
from cxmind.models.loading.hardware import free_bytes

_CACHE_SHARE = 0.25  # of the memory that is free once the model is loaded
_MAX_DRAFT = 7  # a pass over eight tokens costs little more than a pass over one
_BATCH = 16
_UNFINISHED = "\ufffd"  # what the first bytes of a character decode to


class LocalEngine:
    """The engine that runs a transformers model in this process. It is not thread-safe: one call at a time."""

    continues = True

    def __init__(self, model: Any, chat: ChatFormat) -> None:
        self._model, self._chat = model, chat
        self._drafter = Drafter()
        budget = int(_CACHE_SHARE * free_bytes(model.device))
        self.films = FilmCache(self._encode_images, Prefix.count_bytes, budget)
        self._extensions = lru_cache(4096)(self._find_extensions)
        text = model.config.get_text_config()
        self._window: int = text.max_position_embeddings

        vocabulary: dict[str, int] = chat.tokenizer.get_vocab()
        special = {id for id, token in chat.tokenizer.added_tokens_decoder.items() if token.special}
        special -= {vocabulary.get(token) for token in chat.profile.tokens}
        self._pieces = sorted(
            (piece, id) for piece, id in vocabulary.items() if id not in special and id < text.vocab_size
        )
        self._ends = {chat.end_token, chat.tokenizer.eos_token_id}
        self._is_allowed, self._is_prose = torch.zeros(2, text.vocab_size, dtype=torch.bool)
        self._is_allowed[[*(id for _, id in self._pieces), *self._ends]] = True
        self._is_prose[[id for piece, id in self._pieces if "<" not in piece]] = True

    def write(self, prompt: Prompt, prefix: str, limits: Limits) -> Generator[str, None, None]:
        tokens = self._tokens(self._chat.tail(prompt.text, prefix), limits.tokens)
        # The last token is taken back and chosen again, since the model may know it as the start of a longer one.
        last = self._chat.decode(tokens[-1:])
        healed = tokens.pop() if _UNFINISHED not in last and self._extensions(tokens[-1]) else None
        written: list[int] = []
        shown = 0 if healed is None else len(last)
        for token in self._generate(self.films(prompt.pictures), tokens, healed, limits):
            written.append(token)
            text = self._chat.decode(written)
            if len(text) > shown and not text.endswith(_UNFINISHED):
                yield text[shown:]
                shown = len(text)

    def choose(self, prompt: Prompt, prefix: str, options: Sequence[str]) -> str:
        """Return the option that the model continues with, by greedy decoding along the options' tokens.

        A stretch on which the options all agree is read in one pass.
        """
        stem, endings = self._branch(self._chat.tail(prompt.text, prefix), options)
        left = dict(zip(options, endings, strict=True))
        while len(left) > 1:
            first = next(iter(left.values()))
            depth = min(shared_length(first, ending) for ending in left.values())
            scores = self.films(prompt.pictures).logits(stem + first[:depth])[0].cpu()
            # An option's last token may run on into whatever follows it, as "]" does in "])."
            steps = {ending[depth]: len(ending) == depth + 1 for ending in left.values()}
            best = max(steps, key=lambda t: float(scores[self._extensions(t) if steps[t] else [t]].max()))
            left = {option: ending for option, ending in left.items() if ending[depth] == best}
        return next(iter(left))

    def affirm(self, pictures: tuple[Picture, ...], questions: Sequence[str]) -> list[float]:
        probabilities: list[float] = []
        for start in range(0, len(questions), _BATCH):
            texts = []
            for question in questions[start : start + _BATCH]:
                stem, (yes, no) = self._branch(self._chat.tail(question, ""), ("Yes", "No"))
                depth = shared_length(yes, no)
                texts.append(stem + yes[:depth])
            scores = self.films(pictures).branch_logits(texts)
            probabilities += torch.sigmoid(scores[:, yes[depth]] - scores[:, no[depth]]).tolist()
        return probabilities

    def forget(self) -> None:
        self.films.clear()
        self._drafter = Drafter()

    def _generate(self, prefix: Prefix, tokens: list[int], healed: int | None, limits: Limits) -> Iterator[int]:
        start, free_from = len(tokens), len(tokens) + (healed is not None)
        while True:
            guesses = [healed] if len(tokens) < free_from and healed is not None else []
            guesses += self._drafter.draft(tokens + guesses, _MAX_DRAFT - len(guesses))
            rows = prefix.logits(tokens + guesses, len(guesses) + 1).cpu()
            for scores, guess in zip(rows, [*guesses, None], strict=True):
                count = len(tokens) - free_from
                token = self._pick(scores, tokens[start:], healed if count < 0 else None, count < limits.prose, limits)
                if token in self._ends:
                    return
                self._drafter.learn(tokens, token)
                tokens.append(token)
                yield token
                if count + 1 >= limits.tokens:
                    return
                if token != guess:
                    break

    def _pick(self, scores: torch.Tensor, written: list[int], healed: int | None, prose: bool, limits: Limits) -> int:
        if healed is not None:
            allowed = [t for t in self._extensions(healed) if t == healed or not prose or self._is_prose[t]]
            return allowed[int(scores[allowed].argmax())]
        if limits.repetition_penalty != 1 and written:
            scores, seen = scores.clone(), scores[written]
            scores[written] = torch.where(seen > 0, seen / limits.repetition_penalty, seen * limits.repetition_penalty)
        return int(scores.where(self._is_prose if prose else self._is_allowed, -torch.inf).argmax())

    def _branch(self, text: str, options: Sequence[str]) -> tuple[list[int], list[list[int]]]:
        """Tokenise the text with each option after it, and return the shared stem and each option's ending.

        The stem stops before the text's last word, since no token spans a word's start.
        """
        cut = max(text.rstrip().rfind(" "), 0)
        cut = len(text[:cut].rstrip(" "))
        return self._tokens(text[:cut], 32), [self._chat.encode(text[cut:] + option) for option in options]

    def _tokens(self, text: str, room: int) -> list[int]:
        tokens = self._chat.encode(text)
        if len(tokens) + room > self._window:
            raise ModelError(f"The notes and the trace exceed the model's {self._window} tokens. Shorten the notes.")
        return tokens

    def _encode_images(self, pictures: tuple[Picture, ...]) -> Prefix:
        return Prefix(self._model, self._chat.head([picture.load() for picture in pictures]))

    def _find_extensions(self, token: int) -> list[int]:
        """Return the tokens whose text begins with this token's, itself included; none for a special token."""
        piece = self._chat.tokenizer.convert_ids_to_tokens(token)
        later = (self._pieces[i] for i in range(bisect_left(self._pieces, (piece,)), len(self._pieces)))
        return [id for _, id in takewhile(lambda entry: entry[0].startswith(piece), later)]
