"""Turning a prompt into tokens by a model's chat template, in the same way for reading and for training.

The chat template is cut in two after the images. The head goes through the processor once per set of images; the tail
is plain text.
"""

import re
from collections.abc import Sequence
from typing import Any

from PIL.Image import Image

from cxmind.errors import ModelError
from cxmind.models.profiles import Profile

_TEXT, _ANSWER = "\ue000", "\ue001"  # private-use characters, which no template writes
_EMPTY_THINK = re.compile(r"<think>\s*</think>\s*$")


class ChatFormat:
    def __init__(self, processor: Any, profile: Profile) -> None:
        self.processor, self.profile = processor, profile
        self.tokenizer = processor.tokenizer
        _, _, after_text = self._render(1).partition(_TEXT)
        self._before_answer, found, closing = after_text.partition(_ANSWER)
        if not (found and closing.strip()):
            raise ModelError("The model's chat template does not end the assistant's turn. Use its instruct version.")
        self.end_token: int = self.encode(closing.strip())[0]

    def head(self, images: Sequence[Image]) -> dict[str, Any]:
        """The model's inputs, as a batch of one, for everything up to the prompt's text."""
        text = self._render(len(images)).partition(_TEXT)[0]
        inputs = self.processor(
            text=[text],
            images=[[self.profile.prepare(image) for image in images]] if images else None,
            add_special_tokens=False,
            return_tensors="pt",
            **self.profile.processor,
        )
        return dict(inputs)

    def tail(self, text: str, answer: str) -> str:
        """Return the chat text that follows the images: the prompt, the turn's markers and the answer so far.

        A thinking model's template opens an answer with an empty think block, which is dropped if the answer opens its
        own.
        """
        opening = _EMPTY_THINK.sub("", self._before_answer) if answer.startswith("<think>") else self._before_answer
        return f"{text}{opening}{answer}"

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self.tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def decode(self, tokens: Sequence[int]) -> str:
        text: str = self.tokenizer.backend_tokenizer.decode(tokens, skip_special_tokens=False)
        return text

    def _render(self, images: int) -> str:
        system = [{"role": "system", "content": [{"type": "text", "text": self.profile.system_prompt}]}]
        messages = [
            *(system if self.profile.system_prompt else ()),
            {"role": "user", "content": [*[{"type": "image"}] * images, {"type": "text", "text": _TEXT}]},
            {"role": "assistant", "content": [{"type": "text", "text": _ANSWER}]},
        ]
        rendered: str = self.processor.apply_chat_template(messages, tokenize=False)
        return rendered
