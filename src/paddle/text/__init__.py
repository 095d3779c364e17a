"""Viterbi decoding, and published data sets of text."""

from paddle.text.viterbi_decode import ViterbiDecoder, viterbi_decode

__all__ = ["ViterbiDecoder", "viterbi_decode"]
