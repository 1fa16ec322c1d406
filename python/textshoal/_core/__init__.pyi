from .archive import *
from .batch import *
from .model import *
from .records import *

__version__: str
