"""The compiled episode loop, and the pieces that rules are written with."""

from satisficing_rl.engine.compiler import Struct, Structs, kernel
from satisficing_rl.engine.fields import Choice, Parameter, Table, Variable, last_state
from satisficing_rl.engine.masks import any_allowed, is_allowed, only_allowed
from satisficing_rl.engine.rules import ExchangeRule, Rule, Step
from satisficing_rl.engine.streams import below, normal, uniform
from satisficing_rl.engine.vectors import argmax, exp, maximum, sample, store, vector

__all__ = [
    "Choice",
    "ExchangeRule",
    "Parameter",
    "Rule",
    "Step",
    "Struct",
    "Structs",
    "Table",
    "Variable",
    "any_allowed",
    "argmax",
    "below",
    "exp",
    "is_allowed",
    "kernel",
    "last_state",
    "maximum",
    "normal",
    "only_allowed",
    "sample",
    "store",
    "uniform",
    "vector",
]
