"""The process's latest answers, so that an unchanged one costs nothing of the rate limit."""

import threading
from collections import OrderedDict

from triage.github.transport import ApiResponse

MOST_CHARACTERS = 32 << 20


class ResponseCache:
    """By full URL. GitHub checks each ETag against what the asker may see now."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers: OrderedDict[str, ApiResponse] = OrderedDict()
        self._characters = 0

    def get(self, url: str) -> ApiResponse | None:
        with self._lock:
            return self._answers.get(url)

    def keep(self, url: str, answer: ApiResponse) -> None:
        with self._lock:
            if earlier := self._answers.pop(url, None):
                self._characters -= _size(earlier)
            self._answers[url] = answer
            self._characters += _size(answer)
            while self._characters > MOST_CHARACTERS:
                self._characters -= _size(self._answers.popitem(last=False)[1])


def _size(answer: ApiResponse) -> int:
    # The headers count too, or a poll's empty lists would pile up.
    return len(answer.text) + 4096
