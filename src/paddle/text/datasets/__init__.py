"""Published data sets of text and tables, from a given file or from the cache."""

from paddle.text.datasets.conll05 import Conll05st
from paddle.text.datasets.imdb import Imdb
from paddle.text.datasets.imikolov import Imikolov
from paddle.text.datasets.movielens import Movielens
from paddle.text.datasets.uci_housing import UCIHousing
from paddle.text.datasets.wmt14 import WMT14
from paddle.text.datasets.wmt16 import WMT16
