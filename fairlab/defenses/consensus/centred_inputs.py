"""The inputs as a matrix for linear rules, centred within each source.

A source's level in a column thus has no say in any rule: only how its rows differ from each other.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from fairlab.defenses.consensus.sources import Sources

_CLIP = 4.0  # standard deviations, which bounds the say of one wild value
_WIDEST = 1.5  # times the usual spread, to which a wider column is scaled down
_MARK = 2.0  # an indicator's height, which gives an even split a standard deviation of 1


@dataclass(frozen=True)
class Block:
    """One source's n rows of d features: the numbers, each category's levels, and the labels."""

    numbers: np.ndarray  # (n, numbers) float32
    levels: csr_array  # (n, d - numbers) indicators
    mean: np.ndarray  # (d,)

    def times(self, rules: np.ndarray) -> np.ndarray:
        """(d, t) -> (n, t) centred scores."""
        for_numbers, for_levels = np.split(rules.astype(np.float32), [self.numbers.shape[1]])
        scores = self.numbers @ for_numbers + self.levels @ for_levels
        return scores - (self.mean @ rules).astype(np.float32)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(n, t) that add up to zero -> (d, t) their products with the features."""
        values = values.astype(np.float32)
        return np.vstack([self.numbers.T @ values, self.levels.T @ values])


@dataclass(frozen=True)
class CentredInputs:
    blocks: list[Block]
    inputs: int  # how many of the d features come before the labels
    means: np.ndarray  # (sources, d) comparable between sources
    covariance: np.ndarray  # (d, d) within sources

    @classmethod
    def of(cls, sources: Sources) -> Self:
        records, profiles = sources.records, sources.profiles
        categories, numbers = list(profiles.levels), profiles.numbers
        widths = [counts.shape[1] for counts in profiles.levels.values()]
        starts = np.cumsum([0, *widths, len(records.schema.label_levels)])
        lowest, medians, highest = (profiles.at(end)[:, numbers] for end in (0, 50, 100))
        scale = sources.usual(spread := profiles.spread[:, numbers])
        scale = np.where(scale > 0, scale, sources.usual(highest - lowest) / _CLIP)
        scale = np.where(scale > 0, scale, np.inf)

        # A rule fitted where a column hardly varies says little about a source where it does.
        own_scales = np.fmax(scale, spread / _WIDEST)

        def standardised(offsets: np.ndarray, scale: np.ndarray) -> np.ndarray:
            offsets /= scale
            clipped = offsets.clip(-_CLIP, _CLIP, out=offsets).astype(np.float32)
            clipped[np.isnan(clipped)] = 0
            return clipped

        def block(rows: np.ndarray, median: np.ndarray, own_scale: np.ndarray) -> Block:
            inputs = records.inputs.take(rows, axis=0)
            codes = np.column_stack([inputs[:, categories], records.label[rows]])
            marks = (_MARK * ~np.isnan(codes)).astype(np.float32).ravel()
            places = (np.fmax(codes, 0) + starts[:-1]).astype(np.int32).ravel()
            ends = np.arange(0, codes.size + 1, codes.shape[1], dtype=np.int32)
            levels = csr_array((marks, places, ends), shape=(len(rows), starts[-1]))
            values = inputs.take(numbers, axis=1) if categories else inputs
            values = standardised(values - median, own_scale)
            return Block(values, levels, np.r_[values.sum(axis=0), levels.sum(axis=0)] / len(rows))

        blocks = list(map(block, sources.rows, medians, own_scales))
        means = np.array([block.mean for block in blocks])
        sizes = np.array([[len(rows)] for rows in sources.rows])
        covariance = (_products(blocks) - means.T @ (sizes * means)) / len(records)
        means[:, : len(scale)] += standardised(medians - sources.usual(medians), scale)
        return cls(blocks, len(scale) + starts[-2], means, covariance)


def _products(blocks: list[Block]) -> np.ndarray:
    """(d, d) the sums of products of all features, with no dense copy of the indicators."""
    numbers = sum((block.numbers.T @ block.numbers).astype(float) for block in blocks)
    mixed = sum((block.levels.T @ block.numbers).astype(float) for block in blocks)
    levels = np.zeros((blocks[0].levels.shape[1],) * 2)
    for block in blocks:
        products = (block.levels.T @ block.levels).tocoo()
        levels[products.row, products.col] += products.data
    return np.block([[numbers, np.transpose(mixed)], [mixed, levels]])
