"""All that Runyard says to a model. Each text is a file in `prompts/`."""

from pathlib import Path


def prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text().strip()
