"""Quick refusal of work that cannot fit in this machine's memory."""

import psutil


def require_memory(n_bytes: float, work: str, advice: str) -> None:
    """Raise MemoryError at once, rather than swap or be killed later.

    The limit is the machine's whole memory, so the outcome does not vary with its load.
    """
    total = psutil.virtual_memory().total
    if n_bytes > total:
        raise MemoryError(
            f"{work} would need about {n_bytes / 1e9:,.0f} GB, "
            f"but this machine has {total / 1e9:,.0f} GB. {advice}"
        )
