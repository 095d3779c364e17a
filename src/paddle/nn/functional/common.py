"""Linear maps, dropout and padding."""

from oarlock.ops.nn.dropout import *
from oarlock.ops.nn.linear import *
from oarlock.ops.nn.lookup import label_smooth
from oarlock.ops.nn.padding import *
