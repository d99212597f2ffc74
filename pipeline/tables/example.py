"""A made-up sheet of support tickets, to try the commands on."""

import numpy as np
import pandas as pd

_PHRASES = {
    "billing": [
        "I was charged twice",
        "the invoice shows the wrong amount",
        "my discount code was not applied",
        "there is a fee on my card that I do not recognise",
    ],
    "delivery": [
        "the parcel has not arrived",
        "tracking has shown no movement for days",
        "the courier left it at the wrong address",
        "only one of two boxes came",
    ],
    "defect": [
        "the screen is cracked",
        "it will not switch on",
        "the battery dies within an hour",
        "a hinge came loose on the first day",
    ],
    "refund": ["I want my money back", "please cancel the order", "how do I return it"],
    "urgent": ["I need it by tomorrow", "this is my third message", "please call me today"],
}
LABELS = list(_PHRASES)
_SMALL_TALK = ["thanks in advance", "I have been a customer for years", "it was a gift", "any news"]


def example_table(n_rows: int = 600) -> pd.DataFrame:
    """Return tickets with a third of their labels blank, and one in a hundred wrong."""
    random = np.random.default_rng(0)
    amount = random.lognormal(4, 0.8, n_rows).round(2)
    channel = random.choice(["email", "chat", "phone"], n_rows)
    billing, delivery, defect = (random.random(n_rows) < share for share in (0.3, 0.35, 0.25))
    refund = random.random(n_rows) < 0.05 + 0.7 * defect + 0.2 * billing
    urgent = random.random(n_rows) < 0.04 + 0.45 * (amount > 100) + 0.45 * (channel == "phone")
    truth = np.column_stack([billing, delivery, defect, refund, urgent])
    # People do not say everything that they mean.
    mentioned = truth & (random.random(truth.shape) < np.array([0.9, 0.9, 0.9, 0.6, 0.6]))
    messages = []
    for row in mentioned:
        topics = [phrases for phrases, on in zip(_PHRASES.values(), row, strict=True) if on]
        said = random.permutation([random.choice(phrases) for phrases in [*topics, _SMALL_TALK]])
        messages.append(" ".join(f"{phrase[0].upper()}{phrase[1:]}." for phrase in said))
    words = np.where(truth ^ (random.random(truth.shape) < 0.01), "yes", "no")
    words[random.random(truth.shape) < 1 / 3] = ""
    opened = np.datetime64("2025-01-01") + np.sort(random.integers(0, 365, n_rows)).astype("m8[D]")
    return pd.DataFrame(
        {
            "ticket": [f"{number:05}" for number in range(1, n_rows + 1)],
            "opened": opened.astype(str),
            "channel": channel,
            "amount": amount,
            "message": messages,
            **dict(zip(_PHRASES, words.T, strict=True)),
        }
    )
