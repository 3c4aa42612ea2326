"""The finding extractor's accuracy, on the model-labelled sentences in sentences.toml.

python -m benchmarks.extraction
"""

from pathlib import Path

from cxmind.reasoning.findings import load_vocabulary
from cxmind.reasoning.mentions import find_mentions
from cxmind.serial import from_toml


def main() -> None:
    sentences = from_toml(dict[str, str], Path(__file__).with_name("sentences.toml"))
    expected = {(text, label) for text, labels in sentences.items() for label in labels.split(", ") if label}
    found = {
        (text, ("-" if not mention.is_present else "?" if mention.hedge else "+") + name)
        for text in sentences
        for name, mention in find_mentions(text, load_vocabulary()).items()
    }
    for text, label in sorted(found ^ expected):
        print(f"{'wrong ' if (text, label) in found else 'missed'} {label}: {text}")
    precision, recall = (len(found & expected) / len(labels) for labels in (found, expected))
    print(f"{len(sentences)} sentences, {len(expected)} labels: precision {precision:.2f}, recall {recall:.2f}")


if __name__ == "__main__":
    main()
