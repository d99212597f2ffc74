from .binary_relevance import BinaryRelevance as BinaryRelevance
from .wsml import WSML as WSML
