"""What the checkpoint's grammar costs xgrammar, which vLLM uses: python -m benchmarks.grammar

It is set against the plainest grammar for the same tags, which has no bound either.
"""

import xgrammar
from transformers import AutoTokenizer

from benchmarks.common import seconds
from cxmind.models import grammar
from cxmind.models.loading.files import find_model
from cxmind.models.versions import SMALL_MODEL

TEXT = " The left costophrenic angle is lost, and a meniscus rises along the chest wall." * 6 + "</think>"
OURS = grammar.checkpoint(grammar.one_of(["Effusion ✅", "Effusion ❌"]))
PLAIN = 'root ::= [^<]* "</think><answer>" ("Effusion ✅" | "Effusion ❌") "</answer>"'


def cost(form: str, info: xgrammar.TokenizerInfo, tokens: list[int]) -> tuple[float, float]:
    """The seconds to compile it, and the milliseconds for a token's mask."""
    compiled, mask = [], xgrammar.allocate_token_bitmask(1, info.vocab_size)
    compiler = xgrammar.GrammarCompiler(info, max_threads=1, cache_enabled=False)
    compiling = min(seconds(lambda: compiled.append(compiler.compile_grammar(form))) for _ in range(3))

    def decode() -> None:
        matcher = xgrammar.GrammarMatcher(compiled[0])
        for token in tokens:
            matcher.fill_next_token_bitmask(mask)
            assert matcher.accept_token(token)

    return compiling, 1000 * min(seconds(decode) for _ in range(5)) / len(tokens)


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(find_model(SMALL_MODEL).fetch(print))
    info, tokens = xgrammar.TokenizerInfo.from_huggingface(tokenizer), tokenizer(TEXT)["input_ids"][:-1]
    ours, plain = (cost(form, info, tokens) for form in (OURS, PLAIN))
    for place, (what, unit) in enumerate((("compiling", "s"), ("a token", "ms"))):
        print(f"{what}: {ours[place] / plain[place]:.2f}× ({ours[place]:.3f} {unit}, {plain[place]:.3f} {unit})")


if __name__ == "__main__":
    main()
