"""The compiled episode loop, and the pieces that rules are written with."""

from satisficing_rl.engine.compiler import Struct as Struct
from satisficing_rl.engine.compiler import Structs as Structs
from satisficing_rl.engine.compiler import kernel as kernel
from satisficing_rl.engine.fields import Choice as Choice
from satisficing_rl.engine.fields import Parameter as Parameter
from satisficing_rl.engine.fields import Table as Table
from satisficing_rl.engine.fields import Variable as Variable
from satisficing_rl.engine.fields import last_state as last_state
from satisficing_rl.engine.masks import any_allowed as any_allowed
from satisficing_rl.engine.masks import is_allowed as is_allowed
from satisficing_rl.engine.masks import only_allowed as only_allowed
from satisficing_rl.engine.rules import ExchangeRule as ExchangeRule
from satisficing_rl.engine.rules import Rule as Rule
from satisficing_rl.engine.rules import Step as Step
from satisficing_rl.engine.streams import below as below
from satisficing_rl.engine.streams import normal as normal
from satisficing_rl.engine.streams import uniform as uniform
from satisficing_rl.engine.vectors import argmax as argmax
from satisficing_rl.engine.vectors import exp as exp
from satisficing_rl.engine.vectors import maximum as maximum
from satisficing_rl.engine.vectors import sample as sample
from satisficing_rl.engine.vectors import store as store
from satisficing_rl.engine.vectors import vector as vector
