"""A command's options, as mapbench has parsed them."""

from typing import Iterable


class Settings:
    def __init__(self, words: Iterable[str]) -> None:
        self._pairs = [word.split("=", 1) for word in words]

    def all(self, name: str) -> list[str]:
        return [value for key, value in self._pairs if key == name]

    def text(self, name: str, fallback: str = "") -> str:
        return next(iter(self.all(name)), fallback)

    def flag(self, name: str) -> bool:
        return bool(self.all(name))
