"""The tape, its nodes, and the values that they save."""

from oarlock.autograd import properties
