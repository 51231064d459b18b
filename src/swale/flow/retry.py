"""How often a task is tried, and how long it waits in between."""

import msgspec

from swale.errors import UserError


class RetryPolicy(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """`max_attempts` tries, with a wait that grows by `factor` from `backoff` to `max_backoff` seconds."""

    max_attempts: int = 1
    backoff: float = 1.0
    factor: float = 2.0
    max_backoff: float = 300.0

    def __post_init__(self) -> None:
        if not (self.max_attempts >= 1 and self.factor >= 1 and self.backoff >= 0 and self.max_backoff >= 0):
            raise UserError(f"{self}: the attempts and the factor must be at least 1, and no wait negative")

    def allows(self, failures: int) -> bool:
        """Whether another attempt follows that many failed ones."""
        return failures < self.max_attempts

    def delay(self, failures: int) -> float:
        """Seconds to wait after that many failed attempts. There is no jitter."""
        try:
            return min(self.max_backoff, self.backoff * self.factor ** (failures - 1))
        except OverflowError:
            return self.max_backoff if self.backoff else 0.0
