"""Turns a table's numbers and categories into the matrix that models and defenses read."""

from fairlab.data.encoding.categories import FEWEST_PEOPLE, Category, count_people
from fairlab.data.encoding.encoder import Centred, Encoder
from fairlab.data.encoding.numbers import Number

__all__ = ["FEWEST_PEOPLE", "Category", "Centred", "Encoder", "Number", "count_people"]
